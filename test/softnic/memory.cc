#include "softnic/memory.h"

#include <sys/mman.h>

#include <cstring>

#include "softnic/posix.h"

namespace softnic {
namespace {

template <class Word>
bool place_ending_in(std::byte* destination, Bytes data) {
  if (data.size() < sizeof(Word) ||
      reinterpret_cast<uintptr_t>(destination + data.size()) % sizeof(Word) != 0) {
    return false;
  }
  const size_t body = data.size() - sizeof(Word);
  Word last;
  std::memcpy(destination, data.data(), body);
  std::memcpy(&last, data.data() + body, sizeof(last));
  __atomic_store_n(reinterpret_cast<Word*>(destination + body), last, __ATOMIC_RELEASE);
  return true;
}

// The kernel would pin every page. Faulting in the first alone keeps huge sparse buffers cheap.
bool can_pin(const ProtectionDomain::Region& region) {
  const uint64_t misalignment = region.start % getpagesize();
  void* page = reinterpret_cast<void*>(region.start - misalignment);
  const int populate =
      (region.access & IBV_ACCESS_LOCAL_WRITE) != 0 ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
  const bool kernel_can_tell = madvise(page, 0, populate) == 0;
  return msync(page, region.length + misalignment, MS_ASYNC) == 0 &&
         (!kernel_can_tell || madvise(page, 1, populate) == 0);
}

}  // namespace

Segment Segment::from(const mlx5_wqe_data_seg& pointer) {
  // To the card a count of 0 means 2 GiB, which is why drivers leave empty segments out.
  const uint32_t count = be32toh(pointer.byte_count);
  return {be64toh(pointer.addr), count == 0 ? 1U << 31 : count, be32toh(pointer.lkey), false};
}

uint64_t total_length(const Segments& segments) {
  uint64_t total = 0;
  for (const Segment& segment : segments) {
    total += segment.length;
  }
  return total;
}

void place(std::byte* destination, Bytes data) {
  if (!place_ending_in<uint64_t>(destination, data) &&
      !place_ending_in<uint32_t>(destination, data)) {
    place_ending_in<uint8_t>(destination, data);
  }
}

void ProtectionDomain::add(uint32_t key, const Region& region) {
  constexpr uint32_t kModifies = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
  require((region.access & IBV_ACCESS_ON_DEMAND) == 0, EOPNOTSUPP);
  require((region.access & kModifies) == 0 || (region.access & IBV_ACCESS_LOCAL_WRITE) != 0,
          EINVAL);
  require(region.length != 0, EINVAL);
  require(can_pin(region), EFAULT);
  regions_[key] = region;
}

std::byte* ProtectionDomain::translate(uint32_t key, uint64_t address, uint64_t length,
                                       uint32_t access) const {
  const auto found = regions_.find(key);
  if (found == regions_.end()) {
    return nullptr;
  }
  const Region& region = found->second;
  const uint64_t offset = address - region.iova;
  if ((region.access & access) != access || offset > region.length ||
      length > region.length - offset) {
    return nullptr;
  }
  return reinterpret_cast<std::byte*>(region.start + offset);
}

template <class Copy>
Syndrome ProtectionDomain::walk(const Segments& segments, uint64_t offset, size_t length,
                                uint32_t access, Copy copy) const {
  size_t done = 0;
  for (const Segment& segment : segments) {
    if (done == length) {
      break;
    }
    if (offset >= segment.length) {
      offset -= segment.length;
      continue;
    }
    const size_t count = std::min<uint64_t>(segment.length - offset, length - done);
    const uint64_t address = segment.address + offset;
    std::byte* memory = segment.is_inline ? reinterpret_cast<std::byte*>(address)
                                          : translate(segment.key, address, count, access);
    if (memory == nullptr) {
      return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
    }
    copy(memory, done, count);
    done += count;
    offset = 0;
  }
  return done == length ? kSuccess : Syndrome{MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR};
}

Syndrome ProtectionDomain::gather(const Segments& segments, uint64_t offset,
                                  std::span<std::byte> out) const {
  return walk(segments, offset, out.size(), 0, [&](std::byte* memory, size_t done, size_t count) {
    std::memcpy(out.data() + done, memory, count);
  });
}

Syndrome ProtectionDomain::scatter(const Segments& segments, uint64_t offset, Bytes in) const {
  return walk(segments, offset, in.size(), IBV_ACCESS_LOCAL_WRITE,
              [&](std::byte* memory, size_t done, size_t count) {
                place(memory, in.subspan(done, count));
              });
}

}  // namespace softnic
