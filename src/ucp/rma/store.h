#pragma once

#include <atomic>
#include <cstring>

#include "common/bytes.h"

namespace ucxft::rma {

template <typename Word>
bool store_whole(std::byte* target, Bytes data) {
  Word word{};
  if (data.size() != sizeof(word) || reinterpret_cast<uintptr_t>(target) % sizeof(word) != 0 ||
      !take(data, word)) {
    return false;
  }
  std::atomic_ref(*reinterpret_cast<Word*>(target)).store(word, std::memory_order_release);
  return true;
}

// Carries out a put. The application may be polling a flag on another CPU. It must see the flag
// after the earlier puts, and once: memcpy stores a short copy twice, which would undo a reset in
// between.
inline void store(std::byte* target, Bytes data) {
  if (!store_whole<uint64_t>(target, data) && !store_whole<uint32_t>(target, data) &&
      !store_whole<uint16_t>(target, data) && !store_whole<uint8_t>(target, data) &&
      !data.empty()) {
    std::atomic_thread_fence(std::memory_order_release);
    std::memmove(target, data.data(), data.size());
  }
}

}  // namespace ucxft::rma
