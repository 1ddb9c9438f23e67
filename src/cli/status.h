#pragma once

#include <array>
#include <ostream>
#include <set>
#include <string>
#include <vector>

#include "workers.h"

namespace ucxft::cli {

// The sum of one job's workers on this host.
struct JobStatus {
  std::string id;
  std::string user;
  std::string program;
  std::set<pid_t> pids;
  std::vector<RailStatus> rails;
};

using Jobs = std::vector<JobStatus>;

// From the best to the worst.
inline constexpr std::array kRailStates{"up", "drained", "draining", "degraded", "down"};

// With an `earlier` look, so many seconds ago, it shows rates too.
void print_table(std::ostream& out, const Jobs& jobs, const Jobs& earlier, double seconds);
void print_json(std::ostream& out, const Jobs& jobs);
void print_prometheus(std::ostream& out, const Jobs& jobs);

}  // namespace ucxft::cli
