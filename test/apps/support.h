#pragma once

#include <string>

namespace ucxft::apps {

int world_rank();
int world_size();

// Prints "rank=0 host=h0 pid=12 ucp=ucxft": who provides this rank's UCP, which is ucxft, stock or
// none.
void introduce_rank();

// Also introduces the rank.
void start_mpi();
void finish_mpi();

// Lets the runtime serve other ranks, without blocking.
void drive_progress();

// Prints the reason and ends the whole job.
[[noreturn]] void fail(const std::string& reason);

}  // namespace ucxft::apps
