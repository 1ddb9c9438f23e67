#pragma once

#include <set>
#include <string>

namespace ucxft::protection {

// The interfaces over which this process's launcher talks to other hosts, as far as it shows.
[[nodiscard]] std::set<std::string> launcher_interfaces();

}  // namespace ucxft::protection
