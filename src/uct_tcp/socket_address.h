#pragma once

#include <cstdint>

#include "common/rail.h"
#include "common/sockaddr.h"

namespace ucxft::tcp {

// A TCP rail's address: its listener, its control channel and its witness, on one IP address.
struct SocketAddress {
  IpAddress ip{};            // none until the interface has had one
  uint16_t prefix_bits = 0;  // of all 128
  uint16_t listener_port = 0;
  uint16_t control_port = 0;
  uint16_t witness_port = 0;
  uint32_t mtu = 0;
  uint32_t loopback = 0;

  static SocketAddress from(const RailAddress& address);
  [[nodiscard]] RailAddress to_rail_address() const;

  [[nodiscard]] bool has_ip() const { return ip != IpAddress{}; }
  [[nodiscard]] Reach reach(const SocketAddress& remote, bool same_host) const;

  bool operator==(const SocketAddress&) const = default;
};

}  // namespace ucxft::tcp
