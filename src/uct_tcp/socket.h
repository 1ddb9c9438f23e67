#pragma once

#include "common/socket_option.h"
#include "uct_tcp/interfaces.h"

namespace ucxft::tcp {

// A non-blocking socket bound to the interface's device and address: two rails may share a subnet.
// It gets `port` if that is free. Throws Error.
FileDescriptor open_socket(const Interface& interface, int type, uint16_t port = 0);

}  // namespace ucxft::tcp
