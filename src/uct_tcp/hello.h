#pragma once

#include <cstdint>

namespace ucxft::tcp {

// The first bytes in each direction of a connection. No frame is read before they check out.
struct Hello {
  uint64_t cookie = 0;  // the lane's address: drawn by the leader for this generation
  uint64_t secret = 0;  // from the address of the worker that reads this

  bool operator==(const Hello&) const = default;
};

}  // namespace ucxft::tcp
