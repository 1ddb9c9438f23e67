#pragma once

#include "common/port_range.h"
#include "common/socket_option.h"
#include "uct_tcp/interfaces.h"

namespace ucxft::tcp {

// A non-blocking socket bound to the interface's device and address: two rails may share a subnet.
// It gets `port` if that is free, or else one of `ports`. Throws Error.
FileDescriptor open_socket(const Interface& interface, int type, PortRange ports = {},
                           uint16_t port = 0);

}  // namespace ucxft::tcp
