#include "uct_tcp/control_socket.h"

#include <algorithm>

#include "common/error.h"
#include "common/icmp.h"
#include "common/log.h"

namespace ucxft::tcp {
namespace {

constexpr size_t kLargestPacket = 9000;
constexpr size_t kPacketHeaders = 48;   // IPv6 and UDP
constexpr int kSocketBuffer = 4 << 20;  // every peer may speak at once; the kernel may give less
constexpr unsigned kBatch = 64;         // a flood must not starve the lanes

// False if the socket's buffer is full.
bool transmit(const FileDescriptor& socket, const msghdr& datagram) {
  // The first try may only report an earlier datagram's ICMP error.
  return sendmsg(socket.get(), &datagram, 0) >= 0 ||
         (errno != EAGAIN && (sendmsg(socket.get(), &datagram, 0) >= 0 || errno != EAGAIN));
}

}  // namespace

ControlSocket::ControlSocket(const Interface& interface, PortRange ports, uint16_t port, Rail& rail,
                             RailOwner& owner, Poller& poller)
    : interface_(interface),
      ports_(ports),
      rail_(rail),
      owner_(owner),
      poller_(poller),
      socket_(open(port)) {}

ControlSocket::~ControlSocket() {
  poller_.remove(socket_.get(), *this);
  close_overflow();
}

FileDescriptor ControlSocket::open(uint16_t port) {
  FileDescriptor socket = open_socket(interface_, SOCK_DGRAM, ports_, port);
  queue_icmp_errors(socket);
  set_option(socket, SOL_SOCKET, SO_RCVBUF, kSocketBuffer);
  set_option(socket, SOL_SOCKET, SO_SNDBUF, kSocketBuffer);
  poller_.add(socket.get(), *this);
  return socket;
}

void ControlSocket::close_overflow() {
  if (overflow_) {
    poller_.remove(overflow_.get(), *this);
    overflow_ = {};
  }
}

void ControlSocket::send(const SocketAddress& to, Bytes message, bool full_size) {
  static const std::array<std::byte, kLargestPacket> padding{};
  const size_t packet = std::min<size_t>({interface_.address.mtu, to.mtu, kLargestPacket});
  const size_t used = kPacketHeaders + message.size();
  std::array<iovec, 2> pieces{iovec{const_cast<std::byte*>(message.data()), message.size()},
                              iovec{const_cast<std::byte*>(padding.data()),
                                    full_size && packet > used ? packet - used : 0}};
  Sockaddr destination(to.ip, to.control_port);
  const msghdr datagram{destination.get(), destination.size(), pieces.data(), pieces.size()};
  if (!transmit(socket_, datagram)) {
    send_on_overflow(datagram);
  }
}

// Datagrams for a host that does not answer ARP wait in the kernel for seconds, and count against
// their socket's buffer. A few such hosts would silence us to all the others.
void ControlSocket::send_on_overflow(const msghdr& datagram) {
  if (overflow_ && transmit(overflow_, datagram)) {
    return;
  }
  close_overflow();
  try {
    overflow_ = open(0);
    transmit(overflow_, datagram);
  } catch (const Error& error) {
    UCXFT_DEBUG("a control message is dropped: %s", error.what());
  }
}

unsigned ControlSocket::on_ready(uint32_t events) {
  receive(socket_, events);
  if (overflow_) {
    receive(overflow_, events);
  }
  return 0;
}

void ControlSocket::receive(const FileDescriptor& socket, uint32_t events) {
  std::array<std::byte, kMaxControlMessage> message;
  for (unsigned i = 0; i < kBatch && (events & EPOLLERR) != 0; ++i) {
    const std::optional<IcmpError> error = take_icmp_error(socket, message);
    if (!error) {
      break;
    }
    if (error->rejected) {
      owner_.on_finding(error->quoted, Finding::kDatagramRejected);
    }
  }
  for (unsigned i = 0; i < kBatch; ++i) {
    Sockaddr source;
    const ssize_t size =
        recvfrom(socket.get(), message.data(), message.size(), 0, source.get(), &source.size());
    if (size < 0) {
      break;
    }
    const Bytes answer = owner_.on_control(rail_, Bytes(message).first(size));
    if (!answer.empty()) {
      sendto(socket.get(), answer.data(), answer.size(), 0, source.get(), source.size());
    }
  }
}

}  // namespace ucxft::tcp
