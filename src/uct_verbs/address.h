#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "common/rail.h"

namespace ucxft::verbs {

enum class Fabric : uint8_t { kInfiniBand = 1, kRoceV1, kRoceV2 };

using Gid = std::array<uint8_t, 16>;

[[nodiscard]] bool is_ipv4(const Gid& gid);

struct PortAddress {
  Gid gid{};
  uint16_t lid = 0;  // InfiniBand only
  uint16_t mtu = 0;  // bytes
  Fabric fabric = Fabric::kInfiniBand;
  uint8_t subnet_bits = 0;  // of the GID
  uint16_t reserved = 0;
};

// What a RailAddress holds on an RDMA rail.
struct ControlAddress {
  PortAddress port;
  uint32_t qpn = 0;
  uint32_t reserved = 0;
};

// Numbers 0 and 1 belong to the subnet's management.
[[nodiscard]] constexpr bool is_valid_qpn(uint32_t qpn) { return qpn > 1 && qpn < (1U << 24); }

[[nodiscard]] RailAddress encode(const ControlAddress& address);

// Nothing if it is malformed.
[[nodiscard]] std::optional<ControlAddress> decode(const RailAddress& address);

// The same whichever end asks.
[[nodiscard]] Reach reach(const PortAddress& one, const PortAddress& other);

[[nodiscard]] inline uint32_t path_mtu(const PortAddress& one, const PortAddress& other) {
  return one.mtu < other.mtu ? one.mtu : other.mtu;
}

}  // namespace ucxft::verbs
