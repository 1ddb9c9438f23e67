#pragma once

#include <bit>
#include <concepts>
#include <cstdint>

namespace ucxft::mlx5 {

// A field that is big-endian in memory on every host. Its bytes cannot be reached unconverted.
template <std::unsigned_integral T>
class BigEndian {
 public:
  constexpr BigEndian() = default;
  constexpr explicit BigEndian(T value) : stored_(convert(value)) {}

  [[nodiscard]] constexpr T value() const { return convert(stored_); }

 private:
  static constexpr T convert(T value) {
    if constexpr (std::endian::native == std::endian::big) {
      return value;
    } else if constexpr (sizeof(T) == 2) {
      return __builtin_bswap16(value);
    } else if constexpr (sizeof(T) == 4) {
      return __builtin_bswap32(value);
    } else {
      return __builtin_bswap64(value);
    }
  }

  T stored_ = 0;
};

using Be16 = BigEndian<uint16_t>;
using Be32 = BigEndian<uint32_t>;
using Be64 = BigEndian<uint64_t>;

}  // namespace ucxft::mlx5
