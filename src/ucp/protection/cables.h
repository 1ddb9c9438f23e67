#pragma once

// Which rails and interfaces would fail with one cable: those that have the same connector.

#include <cstdint>
#include <string>

#include "common/rail.h"

namespace ucxft::protection {

// A VLAN counts as the interface below it.
[[nodiscard]] Placement place_interface(const std::string& interface);

// A RoCE port counts as its interface.
[[nodiscard]] Placement place_device(const DeviceInfo& device);

}  // namespace ucxft::protection
