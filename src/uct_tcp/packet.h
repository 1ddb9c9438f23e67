#pragma once

#include <cstddef>

namespace ucxft::tcp {

// The kernel handles up to 64 KiB as one packet, at much the same cost as a short one. So a long
// burst is written in whole multiples of this.
inline constexpr size_t kGatherUnit = size_t{62} << 10;

// The kernel handles a socket's acknowledgements only between writes. Longer writes are slower,
// most of all under BBR, which paces them.
inline constexpr size_t kLongestWrite = 2 * kGatherUnit;

}  // namespace ucxft::tcp
