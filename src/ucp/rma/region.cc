#include "ucp/rma/region.h"

#include <sys/mman.h>

#include <thread>

#include "common/error.h"
#include "common/random.h"
#include "ucp/context.h"

namespace ucxft::rma {
namespace {

std::atomic<bool>& flag_in(const SharedMemory& memory) {
  return *reinterpret_cast<std::atomic<bool>*>(memory.memory.data());
}

}  // namespace

Region::Region(const Context& context, Extent extent, Source source)
    : id_(random_u64() | kRegionBit), extent_(extent) {
  if (extent.length == 0) {
    return;
  }
  if (source != Source::kUser) {
    allocate(context,
             source == Source::kAllocateFixed ? reinterpret_cast<void*>(extent.address) : nullptr);
  }
  // A card's key always allows reads, so anything else is left to messages.
  for (size_t rail = 0; rail < context.devices.size() && (extent.rights & kRead) != 0; ++rail) {
    if (context.devices[rail]->info().tokens) {
      registrations_[rail] = context.devices[rail]->register_region(
          {reinterpret_cast<const std::byte*>(extent_.address), extent.length},
          (extent.rights & kWrite) != 0);
    }
  }
}

void Region::allocate(const Context& context, void* fixed) {
  for (const auto& device : context.devices) {
    shared_flag_ = device->allocate(nullptr, sizeof(mapped_));
    shared_ = shared_flag_ ? device->allocate(fixed, extent_.length) : nullptr;
    if (shared_) {
      flag_in(*shared_flag_) = true;
      extent_.address = reinterpret_cast<uintptr_t>(shared_->memory.data());
      return;
    }
  }
  shared_flag_.reset();
  void* memory = mmap(fixed, extent_.length, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | (fixed != nullptr ? MAP_FIXED : 0), -1, 0);
  if (memory == MAP_FAILED) {
    throw Error(UCS_ERR_NO_MEMORY,
                "cannot allocate " + std::to_string(extent_.length) + " bytes: " + errno_text());
  }
  private_ = {memory, [length = extent_.length](void* start) { munmap(start, length); }};
  extent_.address = reinterpret_cast<uintptr_t>(memory);
}

bool Region::pin() {
  ++pins_;
  if (!mapped_) {
    unpin();
    return false;
  }
  return true;
}

void Region::unmap() {
  mapped_ = false;
  if (shared_flag_) {
    flag_in(*shared_flag_) = false;
  }
  while (pins_ > 0) {
    std::this_thread::yield();
  }
  registrations_ = {};
  shared_.reset();
  shared_flag_.reset();
  private_.reset();
}

Regions::~Regions() {
  for (const auto& [id, region] : regions_) {
    region->unmap();
  }
}

Region& Regions::add(std::shared_ptr<Region> region) {
  const std::lock_guard hold(mutex_);
  const RegionId id = region->id();
  return *(regions_[id] = std::move(region));
}

void Regions::remove(Region& region) {
  std::unique_lock hold(mutex_);
  const auto entry = regions_.extract(region.id());
  hold.unlock();
  region.unmap();
}

std::shared_ptr<Region> Regions::find(RegionId id) const {
  const std::lock_guard hold(mutex_);
  const auto found = regions_.find(id);
  return found != regions_.end() ? found->second : nullptr;
}

RegionId Regions::translate(size_t rail, uint32_t key) const {
  const std::lock_guard hold(mutex_);
  for (const auto& [id, region] : regions_) {
    const Registration* registration = rail < kMaxRails ? region->registration(rail) : nullptr;
    if (registration != nullptr && registration->remote_key == key) {
      return id;
    }
  }
  return 0;
}

std::byte* RegionCursor::reach(RegionId id, uint64_t address, uint64_t length, uint8_t rights) {
  if (!region_ || region_->id() != id) {
    release();
    region_ = regions_.find(id);
  }
  pinned_ = pinned_ || (region_ && region_->pin());
  return pinned_ && region_->extent().allows(address, length, rights)
             ? reinterpret_cast<std::byte*>(address)
             : nullptr;
}

}  // namespace ucxft::rma
