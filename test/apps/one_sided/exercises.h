#pragma once

#include <memory>

#include "check/driver.h"
#include "window.h"

namespace ucxft::apps {

// Checks that puts, gets and atomics on `window` take effect exactly once, and in order.
std::unique_ptr<Workload> one_sided_workload(std::unique_ptr<Window> window, Tally& tally,
                                             bool busy_targets);

}  // namespace ucxft::apps
