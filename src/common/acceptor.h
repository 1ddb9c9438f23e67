#pragma once

#include <functional>
#include <list>

#include "common/bytes.h"
#include "common/clock.h"
#include "common/poller.h"
#include "ucxft/detail/file_descriptor.h"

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
  void drop_oldest();
  void pause(int error);

  FileDescriptor socket_;
  size_t greeting_size_;
  Duration patience_;
  Poller& poller_;
  Adopt adopt_;
  size_t silent_ = 0;              // the strangers that are still connected
  std::list<Stranger> strangers_;  // oldest first
  Time resume_at_ = kNever;
  bool warned_ = false;
};

}  // namespace ucxft
