#pragma once

#include <optional>
#include <string>
#include <vector>

namespace ucxft::cli {

// An LD_PRELOAD list with this installation's preload as its only ucxft. Throws if the loader
// could not use that, for it would only warn, and the job would run on stock UCX.
std::string with_preload(const std::string& libraries);

// Makes stock UCP refuse to start, with a message, in any process that the preload misses.
void set_tripwire();

// An MPI program in `command` that no preload can reach.
std::optional<std::string> find_static_program(const std::vector<std::string>& command);

}  // namespace ucxft::cli
