#pragma once

#include <cstdint>
#include <memory>

#include "pattern.h"

namespace ucxft::apps {

// What a check does again and again. Its destructor finishes what is still in flight.
class Workload {
 public:
  virtual ~Workload() = default;

  // No rank starts a step before all have finished the last. Steps are kept short, so that the time
  // between two of them shows how long the network stalled.
  virtual void step(uint64_t number) = 0;
};

struct Program {
  const char* description;
  void (*start)();  // MPI calls must work after it.
  void (*finish)();
  std::unique_ptr<Workload> (*make_workload)(Tally& tally, bool busy_targets);
};

// The main function of a check: runs steps until told to stop, and reports their progress.
int run_check(const Program& program, int argc, char** argv);

}  // namespace ucxft::apps
