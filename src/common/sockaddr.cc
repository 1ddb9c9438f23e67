#include "common/sockaddr.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "common/error.h"

namespace ucxft {
namespace {

constexpr size_t kIpv4Offset = sizeof(IpAddress) - sizeof(in_addr);

}  // namespace

bool is_ipv4(const IpAddress& address) { return common_bits(address, kAnyIpv4) >= 8 * kIpv4Offset; }

IpAddress mapped(in_addr address) {
  IpAddress result = kAnyIpv4;
  std::memcpy(&result[kIpv4Offset], &address, sizeof(address));
  return result;
}

IpAddress ip_of(const sockaddr& address) {
  return address.sa_family == AF_INET6
             ? std::bit_cast<IpAddress>(reinterpret_cast<const sockaddr_in6&>(address).sin6_addr)
             : mapped(reinterpret_cast<const sockaddr_in&>(address).sin_addr);
}

unsigned common_bits(const IpAddress& one, const IpAddress& other) {
  const auto [mine, theirs] = std::ranges::mismatch(one, other);
  if (mine == one.end()) {
    return 8 * sizeof(IpAddress);
  }
  return 8 * (mine - one.begin()) + std::countl_zero(static_cast<uint8_t>(*mine ^ *theirs));
}

Sockaddr::Sockaddr(const IpAddress& address, uint16_t port) {
  if (is_ipv4(address)) {
    sockaddr_in ipv4{.sin_family = AF_INET, .sin_port = htons(port)};
    std::memcpy(&ipv4.sin_addr, &address[kIpv4Offset], sizeof(ipv4.sin_addr));
    std::memcpy(&storage_, &ipv4, sizeof(ipv4));
    size_ = sizeof(ipv4);
  } else {
    storage_ = {.sin6_family = AF_INET6,
                .sin6_port = htons(port),
                .sin6_addr = std::bit_cast<in6_addr>(address)};
  }
}

Sockaddr Sockaddr::of_socket(int socket) {
  Sockaddr local;
  if (getsockname(socket, local.get(), &local.size()) != 0) {
    throw_errno("getsockname");
  }
  return local;
}

}  // namespace ucxft
