#pragma once

#include <string>

namespace ucxft::apps {

int world_rank();
int world_size();

// Starts MPI, and prints "rank=0 host=h0 pid=12 ucp=ucxft": who provides this rank's UCP, which
// is ucxft, stock or none.
void start_mpi();

// Prints the reason and ends the whole job.
[[noreturn]] void fail(const std::string& reason);

}  // namespace ucxft::apps
