#pragma once

#include "common/file_descriptor.h"
#include "uct_tcp/interfaces.h"

namespace ucxft::tcp {

// A non-blocking socket bound to the interface's device and address: two rails may share a subnet.
// Throws Error.
FileDescriptor open_socket(const Interface& interface, int type);

uint16_t bound_port(const FileDescriptor& socket);

template <typename Value>
bool set_option(const FileDescriptor& socket, int level, int name, const Value& value) {
  return setsockopt(socket.get(), level, name, &value, sizeof(value)) == 0;
}

}  // namespace ucxft::tcp
