#pragma once

#include <string>

namespace ucxft {

// Which job this process belongs to, by what its launcher had set at the first call. Empty without
// a launcher. With MPICH's it holds for this host only.
const std::string& job_id();

}  // namespace ucxft
