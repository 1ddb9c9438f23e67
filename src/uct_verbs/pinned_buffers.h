#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "uct_verbs/card.h"

namespace ucxft::verbs {

// Equal buffers, zeroed at first, in one registration that no peer can reach.
class PinnedBuffers {
 public:
  // Throws Error.
  PinnedBuffers(const Card& card, size_t count, size_t size);

  [[nodiscard]] std::byte* operator[](size_t index) const { return memory_.get() + index * size_; }
  [[nodiscard]] uint32_t local_key() const { return region_->lkey; }

  [[nodiscard]] ibv_sge sge(size_t index, size_t length) const {
    return {reinterpret_cast<uintptr_t>((*this)[index]), static_cast<uint32_t>(length),
            local_key()};
  }

 private:
  struct Unmap {
    size_t length;
    void operator()(std::byte* memory) const;
  };

  size_t size_;
  std::unique_ptr<std::byte, Unmap> memory_;
  Handle<ibv_mr> region_;
};

}  // namespace ucxft::verbs
