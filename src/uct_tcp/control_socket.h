#pragma once

#include "common/rail.h"
#include "uct_tcp/socket.h"

namespace ucxft::tcp {

// A TCP rail's control channel. It is UDP, so that a message is never queued behind a lost one
// and a path that heals is not held back by a retransmission timer.
class ControlSocket final : private Poller::Handler {
 public:
  // It gets `port` if that is free. Throws Error.
  ControlSocket(const Interface& interface, PortRange ports, uint16_t port, Rail& rail,
                RailOwner& owner, Poller& poller);
  ~ControlSocket();

  [[nodiscard]] uint16_t port() const { return Sockaddr::of_socket(socket_.get()).port(); }

  void send(const SocketAddress& to, Bytes message, bool full_size);

 private:
  [[nodiscard]] FileDescriptor open(uint16_t port);
  void close_overflow();
  void send_on_overflow(const msghdr& datagram);
  unsigned on_ready(uint32_t events) override;
  void receive(const FileDescriptor& socket, uint32_t events);

  const Interface& interface_;
  const PortRange ports_;
  Rail& rail_;
  RailOwner& owner_;
  Poller& poller_;
  FileDescriptor socket_;
  FileDescriptor overflow_;
};

}  // namespace ucxft::tcp
