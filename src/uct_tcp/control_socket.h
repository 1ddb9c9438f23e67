#pragma once

#include "common/rail.h"
#include "uct_tcp/socket.h"

namespace ucxft::tcp {

// A TCP rail's control channel. It is UDP, so that a message is never queued behind a lost one
// and a path that heals is not held back by a retransmission timer.
class ControlSocket final : private Poller::Handler {
 public:
  // Throws Error.
  ControlSocket(const Interface& interface, Rail& rail, RailOwner& owner, Poller& poller);
  ~ControlSocket();

  [[nodiscard]] uint16_t port() const { return bound_port(socket_); }

  void send(const SocketAddress& to, Bytes message, bool full_size);

 private:
  unsigned on_ready(uint32_t events) override;
  void read_errors();

  const Interface& interface_;
  Rail& rail_;
  RailOwner& owner_;
  Poller& poller_;
  FileDescriptor socket_;
};

}  // namespace ucxft::tcp
