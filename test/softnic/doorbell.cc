#include "softnic/doorbell.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "softnic/posix.h"

namespace softnic {
namespace {

constexpr size_t kPageSize = size_t{1} << DoorbellPages::kLogPageSize;
constexpr size_t kFirstRegister = 0x800;
constexpr uint32_t kUsablePerPage = 2;
constexpr uint32_t kSlotsPerPage = 4;
// With MLX5_SHUT_UP_BF, libmlx5 maps the same registers uncached, at another offset.
constexpr size_t kUncachedPages = 3 * 256 * kPageSize;
constexpr size_t kNodeSize =
    kUncachedPages + DoorbellPages::kRegisters / kUsablePerPage * kPageSize;

bool take(std::byte* buffer) {
  auto* word = reinterpret_cast<uint64_t*>(buffer);
  return __atomic_load_n(word, __ATOMIC_RELAXED) != 0 &&
         __atomic_exchange_n(word, 0, __ATOMIC_SEQ_CST) != 0;
}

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

uint32_t DoorbellPages::index_for_libmlx5(uint32_t doorbell_register) {
  return doorbell_register / kUsablePerPage * kSlotsPerPage + doorbell_register % kUsablePerPage;
}

DoorbellPages::Rung DoorbellPages::take_rung() {
  Rung rung;
  for (uint32_t i = 1; i < kRegisters && i <= assigned_; ++i) {
    std::byte* cached = pages_ + i / kUsablePerPage * kPageSize + kFirstRegister +
                        i % kUsablePerPage * kRegisterSize;
    for (std::byte* buffer : {cached, cached + kUncachedPages}) {
      for (const size_t half : {0U, kRegisterSize / 2}) {
        if (take(buffer + half)) {
          rung.set(i);
        }
      }
    }
  }
  return rung;
}

}  // namespace softnic
