#pragma once

#include <string>
#include <vector>

namespace ucxft::cli {

// The library that is installed beside this program. Throws if it cannot be preloaded.
std::string find_library();

// Adds the library to this process's LD_PRELOAD, and to any that `command` sets for its ranks
// with -x, -genv or -env, which would otherwise replace ours without a word.
void preload(const std::string& library, std::vector<std::string>& command);

}  // namespace ucxft::cli
