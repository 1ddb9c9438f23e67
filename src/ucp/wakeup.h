#pragma once

#include <optional>

#include "ucxft/detail/file_descriptor.h"

namespace ucxft {

// The descriptor on which an application sleeps. It is readable while the worker's own are, and
// after a signal: the keeper gives one when it has taken an event that the sleeper must see.
class Wakeup {
 public:
  struct Options {
    std::optional<int> users_epoll;  // also gets the events, with `user_data`
    void* user_data = nullptr;
    bool edge_triggered = false;
  };

  // Throws Error.
  Wakeup(int worker_fd, const Options& options);

  [[nodiscard]] int fd() const { return epoll_.get(); }
  [[nodiscard]] bool is_external() const { return external_; }

  // From any thread.
  void signal() const;

  // Whether there was a signal since the last call.
  [[nodiscard]] bool take_signals() const;

 private:
  FileDescriptor signals_;
  FileDescriptor epoll_;
  bool external_;
};

}  // namespace ucxft
