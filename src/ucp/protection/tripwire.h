#pragma once

// The preload shares this, so it needs libc alone.

#include <cstdlib>
#include <cstring>

namespace ucxft::protection {

// 'ucxft run' sets these two to stop any rank that we do not reach (src/cli/preload.cc). Here the
// first would be reported as unused, and the second would make MPI_Abort dump core.
inline void remove_tripwire() {
  const char* value = std::getenv("UCX_KEEPALIVE_NUM_EPS");
  if (value != nullptr && std::strstr(value, "ucxft") != nullptr) {
    unsetenv("UCX_KEEPALIVE_NUM_EPS");
    unsetenv("MPIR_PARAM_COREDUMP_ON_ABORT");
  }
}

}  // namespace ucxft::protection
