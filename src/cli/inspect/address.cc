#include "address.h"

#include <arpa/inet.h>

#include <algorithm>

namespace ucxft::inspect {
namespace {

std::string text_of(SocketAddress& address) {
  char text[INET6_ADDRSTRLEN]{};
  inet_ntop(address.family(), address.ip().data(), text, sizeof(text));
  return text;
}

}  // namespace

SocketAddress::SocketAddress(const Address& address, uint16_t port) {
  storage_.v6.sin6_family = is_ipv4(address) ? AF_INET : AF_INET6;
  storage_.v6.sin6_port = htons(port);
  inet_pton(family(), address.text.c_str(), ip().data());
}

std::span<uint8_t> SocketAddress::ip() {
  if (family() == AF_INET) {
    return {reinterpret_cast<uint8_t*>(&storage_.v4.sin_addr), sizeof(in_addr)};
  }
  return storage_.v6.sin6_addr.s6_addr;
}

bool is_link_local(const Address& address) {
  return address.text.starts_with("169.254.") || address.text.starts_with("fe80:");
}

std::string subnet_text(const Address& address) {
  SocketAddress subnet(address);
  for (size_t bit = address.prefix_bits; bit < subnet.ip().size() * 8; ++bit) {
    subnet.ip()[bit / 8] &= ~(0x80 >> bit % 8);
  }
  return text_of(subnet) + "/" + std::to_string(address.prefix_bits);
}

bool in_one_subnet(const Address& one, const Address& other) {
  const unsigned bits = std::min(one.prefix_bits, other.prefix_bits);
  return subnet_text({one.text, bits}) == subnet_text({other.text, bits});
}

std::vector<Address> neighbours_of(const Address& address) {
  std::vector<Address> found;
  for (uint8_t change = 1; change < 8; ++change) {
    SocketAddress other(address);
    other.ip().back() ^= change;
    if (const Address neighbour{text_of(other), address.prefix_bits};
        in_one_subnet(address, neighbour)) {
      found.push_back(neighbour);
    }
  }
  return found;
}

}  // namespace ucxft::inspect
