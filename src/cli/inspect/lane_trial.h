#pragma once

#include <list>

#include "library.h"
#include "plan.h"

namespace ucxft::inspect {

// The proof of one rail's paths. Its worker has that rail alone, as has each worker that it talks
// to, so a message that arrives has taken a real lane between exactly those two ports.
class LaneTrial {
 public:
  // Fills in the rail's contact. Throws std::runtime_error.
  explicit LaneTrial(Rail& rail);

  // `path` must outlive this.
  void start(const Circle& circle, Observation& path);

  void step();

 private:
  struct Swap {
    Observation& path;
    std::vector<uint32_t> sent;
    std::vector<uint32_t> expected;
    std::vector<uint32_t> received;
  };

  std::list<Swap> swaps_;  // the worker may use their buffers until it is destroyed
  Worker worker_;
};

}  // namespace ucxft::inspect
