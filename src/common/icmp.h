#pragma once

#include <ctime>  // icmp.cc includes linux/errqueue.h, which needs timespec
#include <optional>

#include "common/bytes.h"
#include "ucxft/detail/file_descriptor.h"

namespace ucxft {

struct IcmpError {
  bool rejected;  // by a host or a firewall, and not for lack of a route or a neighbour
  Bytes quoted;   // the start of what was sent
};

void queue_icmp_errors(const FileDescriptor& socket);

// The oldest one that is queued, whose quote goes into `buffer`.
[[nodiscard]] std::optional<IcmpError> take_icmp_error(const FileDescriptor& socket,
                                                       MutableBytes buffer);

}  // namespace ucxft
