#pragma once

// The preload shares this, so it needs libc alone.

#include <dlfcn.h>
#include <link.h>
#include <ucp/api/ucp.h>
#include <ucp/api/ucp_version.h>

#include <climits>
#include <cstring>

#include "ucp/protection/announce.h"

namespace ucxft::protection {

// UCS and UCT do not tell their version, but the libucp beside them does.
inline void refuse_if_foreign(const char* path) {
  char ucp_path[PATH_MAX];
  const char* name = std::strrchr(path, '/');
  const int folder = name != nullptr ? static_cast<int>(name - path) : 0;
  std::snprintf(ucp_path, sizeof(ucp_path), "%.*s/libucp.so.0", folder, path);
  void* ucp = dlopen(ucp_path, RTLD_LAZY);
  if (ucp == nullptr) {
    return;
  }
  unsigned major = UCP_API_MAJOR;
  unsigned minor = UCP_API_MINOR;
  unsigned patch = 0;
  if (void* get_version = dlsym(ucp, "ucp_get_version")) {
    reinterpret_cast<decltype(&ucp_get_version)>(get_version)(&major, &minor, &patch);
  }
  dlclose(ucp);
  if (major != UCP_API_MAJOR || minor != UCP_API_MINOR) {
    char why[2 * PATH_MAX];
    std::snprintf(why, sizeof(why),
                  "cannot run: this ucxft was built for UCX %u.%u, but the program has loaded UCX "
                  "%u.%u.%u (%s). Build ucxft against that UCX",
                  UCP_API_MAJOR, UCP_API_MINOR, major, minor, patch, path);
    end_job(why, true);
  }
}

// Their structures change between minor versions under one soname, so a mismatch that the loader
// accepts would corrupt memory.
inline void refuse_foreign_ucx() {
  for (const char* soname : {"libucs.so.0", "libuct.so.0"}) {
    if (void* library = dlopen(soname, RTLD_LAZY | RTLD_NOLOAD)) {
      const link_map* map = nullptr;
      if (dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0) {
        refuse_if_foreign(map->l_name);
      }
      dlclose(library);
    }
  }
}

}  // namespace ucxft::protection
