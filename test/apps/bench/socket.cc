// The benchmark's agent for a bare, busy-polled TCP socket: the limit of any library above one.

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <stdexcept>
#include <system_error>

#include "agent.h"
#include "ucxft/detail/file_descriptor.h"

namespace ucxft::bench {
namespace {

constexpr uint16_t kPort = 13339;

int checked(int result, const char* call) {
  if (result < 0) {
    throw std::system_error(errno, std::generic_category(), call);
  }
  return result;
}

void enable(const FileDescriptor& socket, int level, int option) {
  const int on = 1;
  checked(setsockopt(socket.get(), level, option, &on, sizeof(on)), "setsockopt");
}

// Rank 1 listens at 'host'.
FileDescriptor connect_ranks(Agent& agent, const std::string& host) {
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(kPort)};
  if (inet_pton(AF_INET, host.c_str(), &address.sin_addr) != 1) {
    throw std::invalid_argument("not an IPv4 address: " + host);
  }
  const auto* name = reinterpret_cast<const sockaddr*>(&address);
  FileDescriptor own(checked(socket(AF_INET, SOCK_STREAM, 0), "socket"));
  // An accepted socket inherits it.
  enable(own, IPPROTO_TCP, TCP_NODELAY);
  if (agent.rank() == 0) {
    agent.meet();
    checked(connect(own.get(), name, sizeof(address)), "connect");
    return own;
  }
  enable(own, SOL_SOCKET, SO_REUSEADDR);
  checked(bind(own.get(), name, sizeof(address)), "bind");
  checked(listen(own.get(), 1), "listen");
  agent.meet();
  return FileDescriptor(checked(accept(own.get(), nullptr, nullptr), "accept"));
}

// Repeats 'call', which is send or recv. An empty message takes one byte.
template <typename Call>
void transfer(Call call, const FileDescriptor& socket, char* data, size_t bytes) {
  for (const char* end = data + std::max<size_t>(bytes, 1); data < end;) {
    const ssize_t moved = call(socket.get(), data, end - data, MSG_DONTWAIT);
    if (moved > 0) {
      data += moved;
    } else if (moved == 0 || errno != EAGAIN) {
      throw std::runtime_error("the connection has ended");
    }
  }
}

void run(const std::vector<std::string>& words) {
  if (words.size() != 3) {
    throw std::invalid_argument("contrib/bench runs this, with a directory, a rank and an address");
  }
  Agent agent(words[0], std::stoi(words[1]));
  const FileDescriptor socket = connect_ranks(agent, words[2]);
  const auto pass = [&](int sender, char* data, size_t bytes) {
    agent.rank() == sender ? transfer(send, socket, data, bytes)
                           : transfer(recv, socket, data, bytes);
  };
  const auto round_trip = [&](const Order& order) {
    char* data = agent.buffer(2 * order.bytes + 1);
    return agent.repeat(order, [&] {
      pass(0, data, order.bytes);
      pass(1, data + order.bytes, order.bytes);
    });
  };
  // The whole window goes in one call, as perfect gathering would send it.
  const auto stream = [&](const Order& order) {
    char* data = agent.buffer(order.bytes * order.window + 1);
    return agent.repeat(order, [&] {
      pass(0, data, order.bytes * order.window);
      pass(1, data, 0);
    });
  };
  const auto lone_delay = [&](const Order& order) {
    char* data = agent.buffer(order.bytes + 1);
    const auto message = [&] { pass(0, data, order.bytes); };
    return agent.time_delivery(order, [&](int) { message(); }, [] {}, message);
  };
  agent.serve({{"round_trip", round_trip}, {"stream", stream}, {"lone_delay", lone_delay}});
}

}  // namespace
}  // namespace ucxft::bench

int main(int argc, char** argv) {
  return ucxft::bench::report_errors([&] { ucxft::bench::run({argv + 1, argv + argc}); });
}
