#pragma once

#include <cstdint>

namespace ucxft {

// From the system's entropy, so fit for ids and secrets.
uint64_t random_u64();

}  // namespace ucxft
