#pragma once

#include "records.h"

namespace ucxft::inspect {

Greeting greet();

// What this host can learn of itself without sending a packet. A failure is in Host::error.
Host survey();

}  // namespace ucxft::inspect
