#pragma once

#include <cstddef>
#include <cstring>
#include <span>
#include <type_traits>

namespace ucxft {

using Bytes = std::span<const std::byte>;
using MutableBytes = std::span<std::byte>;

// Wire structures have no padding, so that no stray memory is sent.
template <typename T>
concept WireType = std::has_unique_object_representations_v<T>;

template <WireType T>
Bytes bytes_of(const T& value) {
  return {reinterpret_cast<const std::byte*>(&value), sizeof(T)};
}

// Moves a value off the front of `bytes`, which need not be aligned. False if they are too few.
template <WireType T>
[[nodiscard, gnu::always_inline]] inline bool take(Bytes& bytes, T& value) {
  if (bytes.size() < sizeof(T)) {
    return false;
  }
  std::memcpy(&value, bytes.data(), sizeof(T));
  bytes = bytes.subspan(sizeof(T));
  return true;
}

// Returns the end of the copy. Unlike memcpy, it allows an empty span's null pointer.
[[gnu::always_inline]] inline std::byte* copy_bytes(std::byte* to, Bytes from) {
  // Most headers and many messages are this short, and the call would cost more than the copy.
  constexpr size_t kWord = 8;
  if (from.size() >= kWord && from.size() <= 2 * kWord) {
    std::memcpy(to + from.size() - kWord, from.data() + from.size() - kWord, kWord);
    std::memcpy(to, from.data(), kWord);
  } else if (!from.empty()) {
    std::memcpy(to, from.data(), from.size());
  }
  return to + from.size();
}

}  // namespace ucxft
