#pragma once

#include <memory>
#include <vector>

#include "common/rail.h"
#include "common/settings.h"

namespace ucxft::tcp {

// One device for each selected interface that has an address or may get one. Throws Error.
std::vector<std::unique_ptr<Device>> open_devices(const DeviceFilter& selected,
                                                  PortRange ports = {});

}  // namespace ucxft::tcp
