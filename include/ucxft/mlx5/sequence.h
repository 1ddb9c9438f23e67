#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "ucxft/serial.h"

namespace ucxft::mlx5 {

// A packet sequence number.
using Psn = Serial<24, struct PsnTag>;

// Counts the 64-byte blocks of a send queue. A CQE's WQE counter is its WQE's first block.
using WqeIndex = Serial<16, struct WqeIndexTag>;

// Counts the WQEs that consume a receive at the peer: SENDs, and WRITEs with an immediate.
using MessageCount = Serial<32, struct MessageCountTag>;

class PathMtu {
 public:
  // `bytes` is a power of two, 256 to 4096.
  constexpr explicit PathMtu(uint32_t bytes) : shift_(std::countr_zero(bytes | 4096)) {}

  [[nodiscard]] constexpr uint32_t bytes() const { return uint32_t{1} << shift_; }

  // The PSNs that a SEND, WRITE or READ of `length` bytes takes.
  [[nodiscard]] constexpr uint32_t packets(uint32_t length) const {
    return ((std::max(length, 1U) - 1) >> shift_) + 1;
  }

 private:
  uint32_t shift_;
};

// The PSN delivery check: how many of the `packets` that start at `first` have reached a receiver
// that expects `next_expected`. The two are less than half the range apart.
[[nodiscard]] constexpr uint32_t delivered_packets(Psn first, uint32_t packets, Psn next_expected) {
  return next_expected.after(first) ? std::min(next_expected.since(first), packets) : 0;
}

}  // namespace ucxft::mlx5
