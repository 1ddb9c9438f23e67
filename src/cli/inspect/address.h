#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdint>
#include <span>
#include <string>

#include "records.h"

namespace ucxft::inspect {

inline bool is_ipv4(const Address& address) { return address.text.find('.') != std::string::npos; }
bool is_link_local(const Address& address);
bool in_one_subnet(const Address& one, const Address& other);

// As in 10.1.0.0/24.
std::string subnet_text(const Address& address);

// A few others in its subnet, which need not exist.
std::vector<Address> neighbours_of(const Address& address);

class SocketAddress {
 public:
  explicit SocketAddress(const Address& address, uint16_t port = 0);

  [[nodiscard]] sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage_); }
  [[nodiscard]] socklen_t size() const { return sizeof(storage_); }
  [[nodiscard]] int family() const { return storage_.v6.sin6_family; }
  [[nodiscard]] uint16_t port() const { return ntohs(storage_.v6.sin6_port); }
  [[nodiscard]] std::span<uint8_t> ip();

 private:
  union {
    sockaddr_in6 v6;
    sockaddr_in v4;
  } storage_{};
};

}  // namespace ucxft::inspect
