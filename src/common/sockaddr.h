#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cstdint>

namespace ucxft {

// An IPv6 address, or an IPv4 address mapped into one, as in a RoCE GID. All zeros is none.
using IpAddress = std::array<uint8_t, 16>;

inline constexpr IpAddress kAnyIpv4{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

[[nodiscard]] bool is_ipv4(const IpAddress& address);
[[nodiscard]] IpAddress mapped(in_addr address);
[[nodiscard]] IpAddress ip_of(const sockaddr& address);

// The length of the prefix that they share.
[[nodiscard]] unsigned common_bits(const IpAddress& one, const IpAddress& other);

// An address and a port, in the form that system calls take.
class Sockaddr {
 public:
  Sockaddr() = default;
  Sockaddr(const IpAddress& address, uint16_t port);

  // What a socket is bound to. Throws Error.
  [[nodiscard]] static Sockaddr of_socket(int socket);

  [[nodiscard]] sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage_); }
  [[nodiscard]] socklen_t& size() { return size_; }
  [[nodiscard]] int family() const { return storage_.sin6_family; }
  [[nodiscard]] uint16_t port() const { return ntohs(storage_.sin6_port); }

 private:
  sockaddr_in6 storage_{};  // a sockaddr_in has its family and port in the same places
  socklen_t size_ = sizeof(storage_);
};

}  // namespace ucxft
