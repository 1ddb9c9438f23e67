#include "ucp/wireup/greeting.h"

#include "common/error.h"
#include "common/socket_option.h"

namespace ucxft::wireup {

FileDescriptor open_socket(const ucs_sock_addr_t& address) {
  if (address.addr == nullptr ||
      (address.addr->sa_family != AF_INET && address.addr->sa_family != AF_INET6)) {
    throw Error(UCS_ERR_INVALID_PARAM, "the socket address is neither IPv4 nor IPv6");
  }
  FileDescriptor result(
      socket(address.addr->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!result || !set_option(result, SOL_SOCKET, SO_REUSEADDR, 1)) {
    throw_errno("socket");
  }
  return result;
}

void bind_socket(const FileDescriptor& socket, const ucs_sock_addr_t& address) {
  if (bind(socket.get(), address.addr, address.addrlen) != 0) {
    const ucs_status_t status = errno == EADDRINUSE ? UCS_ERR_BUSY : UCS_ERR_INVALID_ADDR;
    throw Error(status, "cannot bind to the socket address: " + errno_text());
  }
}

}  // namespace ucxft::wireup
