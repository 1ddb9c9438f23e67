#pragma once

#include <cstdint>

#include "common/sockaddr.h"
#include "ucxft/detail/file_descriptor.h"

namespace ucxft {

// The ports on which we may listen: UCX_TCP_PORT_RANGE. By default the kernel chooses.
struct PortRange {
  uint16_t first = 0;
  uint16_t last = 0;

  // Binds to a free port, `preferred` if it can. False leaves the cause in errno.
  // Throws Error if the range is used up.
  [[nodiscard]] bool bind(const FileDescriptor& socket, const IpAddress& address,
                          uint16_t preferred = 0) const;
};

}  // namespace ucxft
