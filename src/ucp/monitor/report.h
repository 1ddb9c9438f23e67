#pragma once

// Snapshots of rails and lanes, for the extension API and for 'ucxft status'.

#include <string>
#include <vector>

#include "common/rail.h"
#include "ucp/monitor/ledger.h"

namespace ucxft {

class Peer;
class Worker;

namespace monitor {

struct RailReport {
  DeviceInfo device;
  ucxft_rail_state_t state;
  Traffic traffic;
  Ledger::Totals totals;

  [[nodiscard]] const char* mode() const { return device.tokens ? "token" : "sw"; }
};

// Those that leave the host.
std::vector<RailReport> report_rails(Worker& worker);

// Its strings last as long as the worker.
std::vector<ucxft_lane_t> report_lanes(const Peer& peer);

}  // namespace monitor
}  // namespace ucxft
