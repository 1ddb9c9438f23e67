#include "uct_tcp/lender.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <csignal>

#include "common/socket_option.h"
#include "gtest/common/eventually.h"
#include "gtest/common/operations.h"
#include "gtest/common/pattern.h"

namespace ucxft::test {
namespace {

constexpr size_t kMiB = size_t{1} << 20;

// A connection on loopback whose queues are small.
struct Sockets {
  Sockets() {
    const FileDescriptor listener(socket(AF_INET, SOCK_STREAM, 0));
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* name = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof(address);
    EXPECT_TRUE(bind(listener.get(), name, size) == 0 && listen(listener.get(), 1) == 0 &&
                getsockname(listener.get(), name, &size) == 0 &&
                connect(reader.get(), name, size) == 0);
    writer = FileDescriptor(accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK));
    set_option(writer, SOL_SOCKET, SO_SNDBUF, 100000);
  }

  void read() {
    std::array<char, 50000> buffer;
    const ssize_t size = recv(reader.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    input.append(buffer.data(), std::max<ssize_t>(size, 0));
  }

  FileDescriptor reader{socket(AF_INET, SOCK_STREAM, 0)};
  FileDescriptor writer;
  size_t written = 0;
  std::string input;
};

class Lending : public testing::Test {
 protected:
  // One turn of writing and reading. True once all has arrived.
  bool move(Sockets& sockets, const std::string& data) {
    if (sockets.written < data.size()) {
      const Bytes rest = bytes(data).subspan(sockets.written);
      const ssize_t written = lender.lend(sockets.writer.get(), rest);
      EXPECT_TRUE(written > 0 || errno == EAGAIN);
      refusals += written < 0 ? 1 : 0;
      sockets.written += std::max<ssize_t>(written, 0);
    }
    if (refusals > 0 || sockets.written == data.size()) {
      sockets.read();
    }
    return sockets.input.size() == data.size();
  }

  tcp::Lender lender;
  unsigned refusals = 0;
};

TEST_F(Lending, WhatAFullSocketLeavesInThePipeReachesNoOther) {
  std::array<Sockets, 2> sockets;
  const std::array data{pattern(2 * kMiB + 17, 1), pattern(2 * kMiB - 999, 2)};
  ASSERT_TRUE(eventually([&] {
    const bool first = move(sockets[0], data[0]);
    return move(sockets[1], data[1]) && first;
  }));
  EXPECT_GT(refusals, 0);
  EXPECT_TRUE(sockets[0].input == data[0] && sockets[1].input == data[1]);
}

TEST_F(Lending, WithoutDescriptorsItCopies) {
  Sockets sockets;
  std::string data = pattern(1000);
  rlimit limit{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
  const rlimit none{0, limit.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
  const ssize_t written = lender.lend(sockets.writer.get(), bytes(data));
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
  ASSERT_EQ(written, data.size());
  sockets.written = written;
  std::ranges::fill(data, 0);
  ASSERT_TRUE(eventually([&] { return move(sockets, data); }));
  EXPECT_EQ(sockets.input, pattern(1000));
}

TEST_F(Lending, IfSplicingIsRefusedItCopies) {
  Sockets sockets;
  // splice() refuses to append.
  ASSERT_EQ(fcntl(sockets.writer.get(), F_SETFL, O_APPEND | O_NONBLOCK), 0);
  const std::string data = pattern(kMiB);
  ASSERT_TRUE(eventually([&] { return move(sockets, data); }));
  EXPECT_TRUE(sockets.input == data);
}

// The signal would end this test.
TEST_F(Lending, ABrokenConnectionIsAnErrorAndNoSignal) {
  const auto before = std::signal(SIGPIPE, SIG_DFL);
  Sockets sockets;
  shutdown(sockets.writer.get(), SHUT_WR);
  EXPECT_EQ(lender.lend(sockets.writer.get(), bytes(pattern(1000))), -1);
  EXPECT_EQ(errno, EPIPE);
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  EXPECT_FALSE(sigismember(&blocked, SIGPIPE));
  std::signal(SIGPIPE, before);
}

}  // namespace
}  // namespace ucxft::test
