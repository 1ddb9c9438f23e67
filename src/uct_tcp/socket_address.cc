#include "uct_tcp/socket_address.h"

#include <algorithm>
#include <bit>

namespace ucxft::tcp {

static_assert(WireType<SocketAddress>);

SocketAddress SocketAddress::from(const RailAddress& address) {
  return std::bit_cast<SocketAddress>(address);
}

RailAddress SocketAddress::to_rail_address() const { return std::bit_cast<RailAddress>(*this); }

Reach SocketAddress::reach(const SocketAddress& remote, bool same_host) const {
  if (!has_ip() || !remote.has_ip() || is_ipv4(ip) != is_ipv4(remote.ip)) {
    return Reach::kNone;
  }
  if (same_host) {
    return ip == remote.ip ? Reach::kSameSubnet : Reach::kNone;
  }
  // An address that both hosts have, such as a container bridge's, leads back here.
  if (loopback != 0 || remote.loopback != 0 || ip == remote.ip) {
    return Reach::kNone;
  }
  return common_bits(ip, remote.ip) >= std::min(prefix_bits, remote.prefix_bits)
             ? Reach::kSameSubnet
             : Reach::kRouted;
}

}  // namespace ucxft::tcp
