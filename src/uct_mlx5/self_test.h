#pragma once

#include "uct_verbs/port.h"

namespace ucxft::mlx5 {

// No public source promises that firmware keeps a queue pair's PSN exact in the error state, and
// tokens depend on it. This tries it on a queue pair that is connected to itself.
// Throws Error with what went wrong.
void run_psn_self_test(const verbs::Port& port);

}  // namespace ucxft::mlx5
