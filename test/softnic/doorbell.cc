#include "softnic/doorbell.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "softnic/posix.h"

namespace softnic {
namespace {

constexpr size_t kPageSize = size_t{1} << DoorbellPages::kLogPageSize;
constexpr size_t kFirstRegister = 0x800;
constexpr uint32_t kSlotsPerPage = 4;

// The offset of an mmap says which kind of page it wants.
constexpr size_t kRegionSize = 256 * kPageSize;
constexpr size_t kSharedRegion = 0;
constexpr size_t kUncachedRegion = 3;  // the shared registers again, with MLX5_SHUT_UP_BF
constexpr size_t kPrivateRegion = 6;
constexpr size_t kNodeSize = (kPrivateRegion + 1) * kRegionSize;

}  // namespace

DoorbellPages::DoorbellPages(int node) {
  checked(ftruncate(node, kNodeSize), "ftruncate");
  // A write() that no hook catches must fail, not land in the pages.
  checked(fcntl(node, F_ADD_SEALS, F_SEAL_GROW), "fcntl");
  checked(static_cast<int>(lseek(node, 0, SEEK_END)), "lseek");
  void* pages = mmap(nullptr, kNodeSize, PROT_READ | PROT_WRITE, MAP_SHARED, node, 0);
  require(pages != MAP_FAILED, errno, "mmap");
  pages_ = static_cast<std::byte*>(pages);
}

DoorbellPages::~DoorbellPages() { munmap(pages_, kNodeSize); }

uint32_t DoorbellPages::use_shared() {
  // Not register 0: libmlx5 takes it to have no BlueFlame buffer.
  const uint32_t number = 1 + shared_uses_++ % (kSharedRegisters - 1);
  watch(number, number, kSharedRegion);
  watch(number, number, kUncachedRegion);
  return number;
}

uint32_t DoorbellPages::use_private(uint32_t index) {
  require(index < Rung().size() - kSharedRegisters, EINVAL);
  watch(kSharedRegisters + index, index, kPrivateRegion);
  return kSharedRegisters + index;
}

void DoorbellPages::watch(uint32_t number, uint32_t index, size_t region) {
  std::byte* start = pages_ + region * kRegionSize + index / kPerPage * kPageSize + kFirstRegister +
                     index % kPerPage * kRegisterSize;
  // Software alternates between the register's halves.
  for (std::byte* half : {start, start + kRegisterSize / 2}) {
    watched_[reinterpret_cast<uint64_t*>(half)] = number;
  }
}

uint32_t DoorbellPages::index_for_libmlx5(uint32_t shared_register) {
  return shared_register / kPerPage * kSlotsPerPage + shared_register % kPerPage;
}

DoorbellPages::Rung DoorbellPages::take_rung() {
  Rung rung;
  for (const auto& [word, number] : watched_) {
    if (__atomic_load_n(word, __ATOMIC_RELAXED) != 0) {
      __atomic_exchange_n(word, 0, __ATOMIC_SEQ_CST);
      rung.set(number);
    }
  }
  return rung;
}

}  // namespace softnic
