#pragma once

#include <functional>

#include "common/poller.h"
#include "ucxft/detail/file_descriptor.h"

namespace ucxft::verbs {

// Keeps a descriptor in a Poller, and makes it non-blocking.
class Watch final : Poller::Handler {
 public:
  // Returns the number of events handled.
  using Reader = std::function<unsigned()>;

  Watch(Poller& poller, int fd, Reader reader);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

 private:
  unsigned on_ready(uint32_t events) override;

  Poller& poller_;
  FileDescriptor fd_;  // a duplicate: two ports of a card watch one descriptor in one Poller
  Reader reader_;
};

// Lets any thread have a function called by the one that drives a Poller.
class Wakeup {
 public:
  Wakeup(Poller& poller, Watch::Reader on_wake);

  void raise() const;

 private:
  FileDescriptor event_;
  Watch watch_;
};

}  // namespace ucxft::verbs
