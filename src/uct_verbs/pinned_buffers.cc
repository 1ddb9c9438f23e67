#include "uct_verbs/pinned_buffers.h"

#include <sys/mman.h>

namespace ucxft::verbs {
namespace {

std::byte* map(size_t length) {
  void* memory = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    throw_errno("mmap");
  }
  // On older kernels a copy on write after fork() would leave the card with the child's pages.
  madvise(memory, length, MADV_DONTFORK);
  return static_cast<std::byte*>(memory);
}

}  // namespace

PinnedBuffers::PinnedBuffers(const Card& card, size_t count, size_t size)
    : size_(size),
      memory_(map(count * size), Unmap{count * size}),
      region_(own(ibv_reg_mr(card.domain(), memory_.get(), count * size, IBV_ACCESS_LOCAL_WRITE),
                  "ibv_reg_mr (see ulimit -l)")) {}

void PinnedBuffers::Unmap::operator()(std::byte* memory) const { munmap(memory, length); }

}  // namespace ucxft::verbs
