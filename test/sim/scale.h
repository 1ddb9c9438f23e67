#pragma once

namespace ucxft::sim {

// Each prints its figures, and fails if one is beyond its bound.

// One worker's `peers` fail over at once, with no more messages each than an eighth of them need.
void check_fan_out(unsigned peers);
void check_unused_endpoints();
void check_floods();
void check_flat_memory(unsigned failover_count);

}  // namespace ucxft::sim
