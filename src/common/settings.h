#pragma once

#include <functional>
#include <optional>
#include <string>

#include "common/clock.h"

namespace ucxft {

enum class FailoverMode : unsigned { kAuto, kSw, kToken };

// Says whether UCX_NET_DEVICES selects the device of this name.
using DeviceFilter = std::function<bool(const std::string& name)>;

// The UCX_* settings that outlive ucp_init. docs/settings.md describes them.
struct Settings {
  FailoverMode failover_mode = FailoverMode::kAuto;
  bool indirect_atomic = false;       // the user set UCX_IB_INDIRECT_ATOMIC=y
  std::optional<unsigned> gid_index;  // none: choose
  std::optional<size_t> rndv_threshold;
  size_t max_unexpected = 0;
  Duration failover_timeout{};
  Duration suspect_after{};
  Duration linger{};
  int drill_signal = 0;
};

}  // namespace ucxft
