#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "common/clock.h"
#include "common/port_range.h"

namespace ucxft {

enum class FailoverMode : unsigned { kAuto, kSw, kToken };

// Says whether UCX_NET_DEVICES selects the device of this name.
using DeviceFilter = std::function<bool(const std::string& name)>;

// What a site asks of an RDMA transport's traffic. Nothing means "choose".
struct RcSettings {
  static constexpr uint16_t kPartitionMask = 0x7fff;  // the top bit is for membership

  uint8_t service_level = 0;
  std::optional<uint8_t> traffic_class;
  uint8_t hop_limit = 255;
  std::optional<uint16_t> partition;
  uint16_t max_mtu = 4096;
  // The card's own retries only back up the failover layer's detection.
  Duration timeout = std::chrono::seconds(1);
  uint8_t retries = 7;
  // Many peers may empty a receive queue for a moment.
  Duration rnr_timeout = std::chrono::microseconds(320);
  uint8_t rnr_retries = 7;  // 7 is for ever
  PortRange witness_ports;
};

// The UCX_* settings that outlive ucp_init. docs/settings.md describes them.
struct Settings {
  FailoverMode failover_mode = FailoverMode::kAuto;
  bool indirect_atomic = false;       // the user set UCX_IB_INDIRECT_ATOMIC=y
  std::optional<unsigned> gid_index;  // none: choose
  RcSettings rc_mlx5;
  RcSettings rc_verbs;
  std::optional<size_t> rndv_within_host;  // thresholds; none: the lane's
  std::optional<size_t> rndv_between_hosts;
  size_t max_unexpected = 0;
  Duration failover_timeout{};
  Duration suspect_after{};
  Duration linger{};
  int drill_signal = 0;
  unsigned required_paths = 0;
  PortRange tcp_ports;
};

}  // namespace ucxft
