#include "common/random.h"

#include <random>

namespace ucxft {

uint64_t random_u64() {
  std::random_device device;
  return (uint64_t{device()} << 32) | device();
}

}  // namespace ucxft
