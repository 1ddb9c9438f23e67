#pragma once

#include <sys/epoll.h>

#include <algorithm>
#include <cstdint>

#include "ucxft/detail/file_descriptor.h"

namespace ucxft {

// A worker's file descriptors. The busiest socket is read directly, which saves the epoll call
// on the latency path; the rest are asked through epoll.
class Poller {
 public:
  class Handler {
   public:
    // Must not block, and may be called when nothing is ready. It may remove any handler
    // from the poller, but destroys none. Returns the number of events handled.
    virtual unsigned on_ready(uint32_t events) = 0;

   protected:
    ~Handler() = default;
  };

  Poller();

  // Level-triggered. Throws Error.
  void add(int fd, Handler& handler, uint32_t events = EPOLLIN);
  void modify(int fd, Handler& handler, uint32_t events);
  void remove(int fd, Handler& handler);

  // Says that `handler` has just received data, so more is likely to follow there.
  void favour(Handler& handler) {
    eager_polls_ = favoured_ != &handler ? kEagerPolls : std::min(eager_polls_, kEagerPolls);
    favoured_ = &handler;
  }

  // Says that long messages are arriving. Reading their socket in a loop would contend for its lock
  // with the kernel that delivers them, so epoll is faster.
  void expect_long_messages() { eager_polls_ = kEagerPolls * 16; }

  // Reads the favoured socket, and asks epoll now and then. It makes no system call while no socket
  // has brought data, so the caller must call poll_all from time to time.
  unsigned poll() { return favoured_ != nullptr || eager_polls_ > 0 ? poll_sockets() : 0; }
  unsigned poll_all();

  // Readable while any descriptor is ready.
  [[nodiscard]] int fd() const { return epoll_.get(); }

 private:
  static constexpr unsigned kEagerPolls = 64;  // epoll at every call while traffic moves about
  static constexpr unsigned kEpollPeriod = 16;

  unsigned poll_sockets();

  FileDescriptor epoll_;
  Handler* favoured_ = nullptr;
  unsigned eager_polls_ = 0;
  unsigned polls_ = 0;
};

}  // namespace ucxft
