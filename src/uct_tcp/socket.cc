#include "uct_tcp/socket.h"

#include "common/error.h"

namespace ucxft::tcp {

FileDescriptor open_socket(const Interface& interface, int type, PortRange ports, uint16_t port) {
  const IpAddress& ip = interface.address.ip;
  FileDescriptor result(socket(Sockaddr(ip, 0).family(), type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!result || !bind_to_device(result, interface.name) ||
      !set_option(result, IPPROTO_IP, IP_FREEBIND, 1) || !ports.bind(result, ip, port)) {
    throw_errno("cannot open a socket on " + interface.name);
  }
  return result;
}

}  // namespace ucxft::tcp
