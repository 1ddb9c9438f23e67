#include "uct_tcp/socket_address.h"

#include <algorithm>
#include <cstring>

namespace ucxft::tcp {

static_assert(sizeof(SocketAddress) <= sizeof(RailAddress));

SocketAddress SocketAddress::from(const RailAddress& address) {
  SocketAddress result;
  std::memcpy(static_cast<void*>(&result), address.data(), sizeof(result));
  return result;
}

RailAddress SocketAddress::to_rail_address() const {
  RailAddress result{};
  copy_bytes(result.data(), bytes_of(*this));
  return result;
}

Reach SocketAddress::reach(const SocketAddress& remote, bool same_host) const {
  if (family != remote.family) {
    return Reach::kNone;
  }
  if (same_host) {
    return ip == remote.ip ? Reach::kSameSubnet : Reach::kNone;
  }
  // An address that both hosts have, such as a container bridge's, leads back here.
  if (loopback != 0 || remote.loopback != 0 || ip == remote.ip) {
    return Reach::kNone;
  }
  const unsigned bits = std::min<unsigned>({prefix_bits, remote.prefix_bits, 128});
  for (unsigned bit = 0; bit < bits; ++bit) {
    if (((ip[bit / 8] ^ remote.ip[bit / 8]) & (0x80 >> bit % 8)) != 0) {
      return Reach::kRouted;
    }
  }
  return Reach::kSameSubnet;
}

Sockaddr::Sockaddr(const SocketAddress& address, uint16_t port) {
  if (address.family == AF_INET) {
    auto& ipv4 = reinterpret_cast<sockaddr_in&>(storage_);
    ipv4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    std::memcpy(&ipv4.sin_addr, address.ip.data(), sizeof(ipv4.sin_addr));
    size_ = sizeof(ipv4);
  } else {
    auto& ipv6 = reinterpret_cast<sockaddr_in6&>(storage_);
    ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    std::memcpy(&ipv6.sin6_addr, address.ip.data(), sizeof(ipv6.sin6_addr));
    size_ = sizeof(ipv6);
  }
}

uint16_t Sockaddr::port() const {
  static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));
  uint16_t port = 0;
  std::memcpy(&port, reinterpret_cast<const char*>(&storage_) + offsetof(sockaddr_in, sin_port),
              sizeof(port));
  return ntohs(port);
}

}  // namespace ucxft::tcp
