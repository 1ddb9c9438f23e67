#pragma once

#include <memory>
#include <vector>

#include "common/rail.h"
#include "common/settings.h"

namespace ucxft::mlx5 {

// The selected ports of this host's mlx5 cards that have an address, whether up or down.
// Throws Error if the mode is `token` and a selected RDMA device cannot give tokens.
[[nodiscard]] std::vector<std::unique_ptr<Device>> open_devices(const Settings& settings,
                                                                const DeviceFilter& selected);

}  // namespace ucxft::mlx5
