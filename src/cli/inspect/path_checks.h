#pragma once

// The faults that show when a path is tried.

#include <array>

#include "findings.h"
#include "records.h"

namespace ucxft::inspect {

struct End {
  unsigned index;  // of the host
  const Host* host;
  const Rail* rail;
  const Observation* seen;
};

// The host with the lower index comes first.
using Path = std::array<End, 2>;

// Puts the two sides of each path together. It points into both arguments.
std::vector<Path> pair_up(const std::vector<Host>& hosts, const std::vector<Observations>& seen);

bool is_proved(const Path& path);

void check_paths(const std::vector<Path>& paths, Findings& findings);

}  // namespace ucxft::inspect
