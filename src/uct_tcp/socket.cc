#include "uct_tcp/socket.h"

#include "common/error.h"

namespace ucxft::tcp {

FileDescriptor open_socket(const Interface& interface, int type) {
  FileDescriptor result(socket(interface.address.family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  Sockaddr local(interface.address, 0);
  if (!result ||
      setsockopt(result.get(), SOL_SOCKET, SO_BINDTODEVICE, interface.name.data(),
                 interface.name.size()) != 0 ||
      !set_option(result, IPPROTO_IP, IP_FREEBIND, 1) ||
      bind(result.get(), local.get(), local.size()) != 0) {
    throw_errno("cannot open a socket on " + interface.name);
  }
  return result;
}

uint16_t bound_port(const FileDescriptor& socket) {
  Sockaddr local;
  if (getsockname(socket.get(), local.get(), &local.size()) != 0) {
    throw_errno("getsockname");
  }
  return local.port();
}

}  // namespace ucxft::tcp
