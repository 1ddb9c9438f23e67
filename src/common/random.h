#pragma once

#include <cstdint>
#include <random>

namespace ucxft {

// From the system's entropy, so fit for ids and secrets.
inline uint64_t random_u64() {
  std::random_device device;
  return (uint64_t{device()} << 32) | device();
}

}  // namespace ucxft
