#pragma once

// What sysfs knows of an interface.

#include <filesystem>

#include "uct_tcp/interfaces.h"

namespace ucxft::tcp {

[[nodiscard]] std::filesystem::path sysfs_entry(const Interface& interface);

// A guess, for a virtual interface or one that has no carrier.
[[nodiscard]] uint32_t megabits_of(const Interface& interface);

}  // namespace ucxft::tcp
