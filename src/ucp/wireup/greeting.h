#pragma once

// A client and a listener only swap worker addresses. Their socket is then closed, and the
// endpoints use lanes like any others.

#include <sys/socket.h>

#include "ucp/address.h"
#include "ucp/endpoint.h"
#include "ucxft/detail/file_descriptor.h"

namespace ucxft::wireup {

// The same in both directions.
struct Greeting {
  std::array<std::byte, kMaxPackedAddress> address{};
  EndpointId client_endpoint = 0;
  uint64_t client_id = 0;
  uint32_t has_client_id = 0;
  uint32_t rejected = 0;

  explicit Greeting() = default;
  explicit Greeting(const Address& own) { copy_bytes(address.data(), own.pack()); }

  // A new socket's buffer always has room for it.
  [[nodiscard]] bool send(const FileDescriptor& socket) const {
    return ::send(socket.get(), this, sizeof(*this), MSG_NOSIGNAL) == sizeof(*this);
  }
};

inline sockaddr_storage socket_name(const FileDescriptor& socket,
                                    decltype(getsockname) query = getsockname) {
  sockaddr_storage name{};
  socklen_t size = sizeof(name);
  query(socket.get(), reinterpret_cast<sockaddr*>(&name), &size);
  return name;
}

// Non-blocking, of the family of `address`. Throws Error.
FileDescriptor open_socket(const ucs_sock_addr_t& address);
void bind_socket(const FileDescriptor& socket, const ucs_sock_addr_t& address);

}  // namespace ucxft::wireup
