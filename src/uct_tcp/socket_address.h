#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cstdint>

#include "common/rail.h"

namespace ucxft::tcp {

// A TCP rail's address: its listener and its control channel, on one IP address.
struct SocketAddress {
  std::array<uint8_t, 16> ip{};
  uint16_t family = AF_INET;
  uint16_t prefix_bits = 0;
  uint16_t listener_port = 0;
  uint16_t control_port = 0;
  uint32_t mtu = 0;
  uint32_t loopback = 0;

  static SocketAddress from(const RailAddress& address);
  [[nodiscard]] RailAddress to_rail_address() const;

  [[nodiscard]] Reach reach(const SocketAddress& remote, bool same_host) const;
};

// The same in the form that system calls take.
class Sockaddr {
 public:
  Sockaddr() = default;
  Sockaddr(const SocketAddress& address, uint16_t port);

  [[nodiscard]] sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage_); }
  [[nodiscard]] socklen_t& size() { return size_; }
  [[nodiscard]] uint16_t port() const;

 private:
  sockaddr_storage storage_{};
  socklen_t size_ = sizeof(storage_);
};

}  // namespace ucxft::tcp
