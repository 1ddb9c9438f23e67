// Usage: status_client SOCKET REQUEST
// Sends a worker what the ucxft command never would, and prints the reply.

#include <poll.h>

#include <iostream>

#include "ucxft/detail/status_socket.h"

int main(int count, char** arguments) {
  if (count != 3) {
    return 2;
  }
  const ucxft::AbstractName worker(arguments[1]);
  const int on = 1;
  pollfd own{socket(AF_UNIX, SOCK_DGRAM, 0), POLLIN, 0};
  setsockopt(own.fd, SOL_SOCKET, SO_PASSCRED, &on, sizeof(on));
  sendto(own.fd, arguments[2], std::strlen(arguments[2]), 0, worker.get(), worker.size);
  poll(&own, 1, 10'000);
  const auto reply = ucxft::SignedDatagram::receive(own.fd);
  std::cout << (reply ? reply->text : "no reply") << '\n';
}
