#pragma once

#include <string>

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

  // In a forked child, whose copy would keep the name alive and never answer.
  void disown() { socket_ = {}; }

 private:
  unsigned on_ready(uint32_t events) override;

  Worker& worker_;
  const std::string job_;
  FileDescriptor socket_;
};

}  // namespace monitor
}  // namespace ucxft
