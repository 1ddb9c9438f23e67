#pragma once

#include <string>
#include <vector>

namespace ucxft::cli {

// Where the launcher's own options are in its command line, as opposed to those of the programs
// that it starts.
std::vector<size_t> launcher_options(const std::vector<std::string>& command);

}  // namespace ucxft::cli
