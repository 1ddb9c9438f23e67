#pragma once

// Taking rails out of service. A drained rail keeps its lanes, and so is still the last resort.

#include <bitset>
#include <string>
#include <vector>

#include "ucp/address.h"

namespace ucxft {

class Worker;

namespace monitor {

using RailSet = std::bitset<kMaxRails>;

// With those that share a cable with them, as an RDMA port and its IP interface do.
[[nodiscard]] RailSet rails_called(const Worker& worker, const std::vector<std::string>& names);

// Empty if the worker can do without these rails.
[[nodiscard]] std::string why_not_drain(Worker& worker, RailSet rails);

void set_drained(Worker& worker, RailSet rails, bool drained);

// For a new worker: runtimes make some long after the job's start.
void inherit_drains(Worker& worker);

}  // namespace monitor
}  // namespace ucxft
