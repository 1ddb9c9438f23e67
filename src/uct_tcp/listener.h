#pragma once

#include <functional>
#include <list>

#include "uct_tcp/hello.h"
#include "uct_tcp/socket.h"

namespace ucxft::tcp {

// Accepts connections and reads their hello. Those that say nothing are dropped.
class Listener final : private Poller::Handler {
 public:
  using Adopt = std::function<void(const Hello&, FileDescriptor)>;

  // Throws Error.
  Listener(const Interface& interface, Poller& poller, Adopt adopt);
  ~Listener();

  [[nodiscard]] uint16_t port() const { return bound_port(socket_); }

  // Returns whether it needs another.
  bool tick(Time now);

 private:
  class Stranger;

  unsigned on_ready(uint32_t events) override;

  Poller& poller_;
  Adopt adopt_;
  FileDescriptor socket_;
  std::list<Stranger> strangers_;  // oldest first
  bool paused_ = false;
};

}  // namespace ucxft::tcp
