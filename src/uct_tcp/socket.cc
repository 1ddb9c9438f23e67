#include "uct_tcp/socket.h"

#include "common/error.h"

namespace ucxft::tcp {

FileDescriptor open_socket(const Interface& interface, int type, uint16_t port) {
  Sockaddr wanted(interface.address.ip, port);
  Sockaddr any(interface.address.ip, 0);
  FileDescriptor result(socket(any.family(), type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!result || !bind_to_device(result, interface.name) ||
      !set_option(result, IPPROTO_IP, IP_FREEBIND, 1) ||
      (bind(result.get(), wanted.get(), wanted.size()) != 0 &&
       bind(result.get(), any.get(), any.size()) != 0)) {
    throw_errno("cannot open a socket on " + interface.name);
  }
  return result;
}

}  // namespace ucxft::tcp
