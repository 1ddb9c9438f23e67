#pragma once

#include <functional>
#include <list>

#include "common/bytes.h"
#include "common/clock.h"
#include "common/file_descriptor.h"
#include "common/poller.h"

namespace ucxft {

// Accepts connections and reads a greeting of a fixed size from each. Those that say nothing are
// dropped.
class Acceptor final : private Poller::Handler {
 public:
  using Adopt = std::function<void(Bytes greeting, FileDescriptor)>;

  // `socket` is bound and non-blocking. Throws Error.
  Acceptor(FileDescriptor socket, size_t greeting_size, Duration patience, Poller& poller,
           Adopt adopt);
  ~Acceptor();

  [[nodiscard]] const FileDescriptor& socket() const { return socket_; }

  // Returns when it needs another.
  Time tick(Time now);

 private:
  class Stranger;

  unsigned on_ready(uint32_t events) override;

  FileDescriptor socket_;
  size_t greeting_size_;
  Duration patience_;
  Poller& poller_;
  Adopt adopt_;
  std::list<Stranger> strangers_;  // oldest first
  bool paused_ = false;
};

}  // namespace ucxft
