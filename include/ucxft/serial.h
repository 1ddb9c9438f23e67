#pragma once

#include <cstdint>

namespace ucxft {

// A counter of `Bits` bits that wraps. `Tag` keeps one kind of counter apart from another.
// Ordering is meaningful only between values less than half the range apart.
template <unsigned Bits, typename Tag>
class Serial {
  static_assert(Bits > 1 && Bits <= 32);

 public:
  static constexpr uint32_t kMask = UINT32_MAX >> (32 - Bits);
  static constexpr uint32_t kHalfRange = uint32_t{1} << (Bits - 1);

  constexpr Serial() = default;
  constexpr explicit Serial(uint32_t value) : value_(value & kMask) {}

  [[nodiscard]] constexpr uint32_t value() const { return value_; }

  // The number of steps forward from `earlier` to this value.
  [[nodiscard]] constexpr uint32_t since(Serial earlier) const {
    return (value_ - earlier.value_) & kMask;
  }

  [[nodiscard]] constexpr bool after(Serial other) const {
    return *this != other && since(other) < kHalfRange;
  }

  constexpr Serial operator+(uint32_t steps) const { return Serial(value_ + steps); }
  constexpr Serial& operator+=(uint32_t steps) { return *this = *this + steps; }
  constexpr Serial& operator++() { return *this += 1; }
  constexpr bool operator==(const Serial&) const = default;

 private:
  uint32_t value_ = 0;
};

}  // namespace ucxft
