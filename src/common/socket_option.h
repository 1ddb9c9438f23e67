#pragma once

#include <sys/socket.h>

#include <string>

#include "ucxft/detail/file_descriptor.h"

namespace ucxft {

template <typename Value>
bool set_option(const FileDescriptor& socket, int level, int name, const Value& value) {
  return setsockopt(socket.get(), level, name, &value, sizeof(value)) == 0;
}

inline bool bind_to_device(const FileDescriptor& socket, const std::string& name) {
  return setsockopt(socket.get(), SOL_SOCKET, SO_BINDTODEVICE, name.data(), name.size()) == 0;
}

}  // namespace ucxft
