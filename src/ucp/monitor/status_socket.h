#pragma once

#include "common/poller.h"

namespace ucxft {

class Worker;

namespace monitor {

// Answers 'ucxft status', 'drain' and 'undrain', for the process's user and for root. Whoever
// drives the worker serves it, so it needs no lock.
class StatusSocket final : private Poller::Handler {
 public:
  // Throws Error.
  explicit StatusSocket(Worker& worker);
  ~StatusSocket();

 private:
  unsigned on_ready(uint32_t events) override;

  Worker& worker_;
  FileDescriptor socket_;
};

}  // namespace monitor
}  // namespace ucxft
