#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/rail.h"

namespace ucxft::shm {

// Says whether UCX_TLS allows posix, sysv or cma.
using TransportFilter = std::function<bool(const std::string& name)>;

// At most one device: posix, or else sysv. It reads its peers' memory through cma, if it may.
[[nodiscard]] std::vector<std::unique_ptr<Device>> open_devices(const TransportFilter& allowed);

}  // namespace ucxft::shm
