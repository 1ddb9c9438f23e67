// Takes receive WQEs from a queue pair's own ring, or from a shared queue's linked list.
#pragma once

#include <memory>
#include <optional>

#include "softnic/memory.h"

namespace softnic {

struct ReceiveWqe {
  uint16_t counter;  // what the CQE calls it
  Segments segments;
};

class ReceiveQueue {
 public:
  struct Setup {
    uint64_t buffer;
    uint64_t record;
    uint32_t entries;
    uint32_t stride;
    bool shared;
    std::shared_ptr<ProtectionDomain> domain;
  };

  explicit ReceiveQueue(Setup setup) : setup_(std::move(setup)) {}

  [[nodiscard]] const Setup& setup() const { return setup_; }

  std::optional<ReceiveWqe> take();
  void restart() { taken_ = next_ = 0; }

 private:
  Setup setup_;
  uint16_t taken_ = 0;
  uint16_t next_ = 0;
};

}  // namespace softnic
