#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <memory>
#include <new>
#include <utility>

namespace ucxft {

// Memory for exchanges, and for messages that have to wait. Freed blocks are kept by size, up to a
// bound, so that a steady flow allocates nothing.
class BlockPool {
 public:
  BlockPool() = default;
  BlockPool(const BlockPool&) = delete;
  BlockPool& operator=(const BlockPool&) = delete;
  ~BlockPool() {
    for (Free* block : free_) {
      while (block != nullptr) {
        ::operator delete(std::exchange(block, block->next));
      }
    }
  }

  // What a block for `size` bytes takes: at most a quarter more.
  static constexpr size_t rounded(size_t size) { return (steps(size) + 1) << shift(size); }

  [[nodiscard]] void* allocate(size_t size) {
    Free*& first = free_[size_class(size)];
    if (first == nullptr) {
      return ::operator new(rounded(size));
    }
    kept_ -= rounded(size);
    return std::exchange(first, first->next);
  }

  template <typename T>
  void destroy(T& object, size_t size) {
    void* block = &object;
    std::destroy_at(&object);
    if (kept_ + rounded(size) > kMostKept) {
      ::operator delete(block);
      return;
    }
    kept_ += rounded(size);
    Free*& first = free_[size_class(size)];
    first = new (block) Free{first};
  }

 private:
#ifdef __SANITIZE_ADDRESS__
  static constexpr size_t kMostKept = 0;  // so that it sees a use after free
#else
  static constexpr size_t kMostKept = size_t{16} << 20;
#endif

  struct Free {
    Free* next;
  };

  // Four classes to each power of two.
  static constexpr size_t shift(size_t size) { return std::bit_width((size - 1) | 63) - 3; }
  static constexpr size_t steps(size_t size) { return ((size - 1) | 63) >> shift(size); }
  static constexpr size_t size_class(size_t size) { return shift(size) * 4 + steps(size) % 4; }

  std::array<Free*, 256> free_{};
  size_t kept_ = 0;
};

}  // namespace ucxft
