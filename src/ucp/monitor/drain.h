#pragma once

// Taking rails out of service. A drained rail keeps its lanes, and so is still the last resort.

#include <bitset>
#include <string>

#include "common/clock.h"
#include "ucp/address.h"

namespace ucxft {

class Worker;

namespace monitor {

using RailSet = std::bitset<kMaxRails>;

// With those that share a cable with them, as an RDMA port and its IP interface do.
[[nodiscard]] RailSet rails_called(const Worker& worker, const std::string& name);

// Empty if the worker can do without these rails.
[[nodiscard]] std::string why_not_drain(Worker& worker, RailSet rails);

// Empty if each peer that has a lane on these rails has answered over another path, to a ping sent
// `since` then. It pings those that have not.
[[nodiscard]] std::string probe_other_paths(Worker& worker, RailSet rails, Time since);

void set_drained(Worker& worker, RailSet rails, bool drained);

// For a new worker: runtimes make some long after the job's start.
void inherit_drains(Worker& worker);

}  // namespace monitor
}  // namespace ucxft
