#include <netinet/tcp.h>
#include <sys/socket.h>

#include <system_error>

#include "probe.h"

namespace ucxft::apps {
namespace {

int checked(int result, const char* call) {
  if (result < 0) {
    throw std::system_error(errno, std::generic_category(), call);
  }
  return result;
}

int open_socket() {
  const int fd = checked(socket(AF_INET, SOCK_STREAM, IPPROTO_MPTCP), "socket");
  const int on = 1;
  checked(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)), "SO_REUSEADDR");
  checked(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)), "TCP_NODELAY");
  return fd;
}

bool send_byte(int fd) { return send(fd, "x", 1, MSG_NOSIGNAL) == 1; }

bool receive_byte(int fd) {
  char byte = 0;
  return recv(fd, &byte, 1, 0) == 1;
}

}  // namespace

Operation connect_mptcp(const sockaddr_in& server) {
  const int fd = open_socket();
  checked(connect(fd, reinterpret_cast<const sockaddr*>(&server), sizeof(server)), "connect");
  return [fd] { checked(send_byte(fd) && receive_byte(fd) ? 0 : -1, "the round trip"); };
}

void serve_mptcp(const sockaddr_in& address) {
  const int listener = open_socket();
  // The second subflow comes to another address.
  const sockaddr_in any{.sin_family = AF_INET, .sin_port = address.sin_port};
  checked(bind(listener, reinterpret_cast<const sockaddr*>(&any), sizeof(any)), "bind");
  checked(listen(listener, 1), "listen");
  const int fd = checked(accept(listener, nullptr, nullptr), "accept");
  while (receive_byte(fd) && send_byte(fd)) {
  }
}

}  // namespace ucxft::apps
