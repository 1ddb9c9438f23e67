#include "uct_tcp/control_socket.h"

#include <linux/errqueue.h>

#include <algorithm>

namespace ucxft::tcp {
namespace {

constexpr size_t kLargestPacket = 9000;
constexpr size_t kPacketHeaders = 48;   // IPv6 and UDP
constexpr int kSocketBuffer = 4 << 20;  // every peer may speak at once; the kernel may give less
constexpr unsigned kBatch = 64;         // a flood must not starve the lanes

}  // namespace

ControlSocket::ControlSocket(const Interface& interface, Rail& rail, RailOwner& owner,
                             Poller& poller)
    : interface_(interface),
      rail_(rail),
      owner_(owner),
      poller_(poller),
      socket_(open_socket(interface, SOCK_DGRAM)) {
  if (interface.address.family == AF_INET) {
    set_option(socket_, IPPROTO_IP, IP_RECVERR, 1);
  } else {
    set_option(socket_, IPPROTO_IPV6, IPV6_RECVERR, 1);
  }
  set_option(socket_, SOL_SOCKET, SO_RCVBUF, kSocketBuffer);
  set_option(socket_, SOL_SOCKET, SO_SNDBUF, kSocketBuffer);
  poller_.add(socket_.get(), *this);
}

ControlSocket::~ControlSocket() { poller_.remove(socket_.get(), *this); }

void ControlSocket::send(const SocketAddress& to, Bytes message, bool full_size) {
  static const std::array<std::byte, kLargestPacket> padding{};
  const size_t packet = std::min<size_t>({interface_.address.mtu, to.mtu, kLargestPacket});
  const size_t used = kPacketHeaders + message.size();
  std::array<iovec, 2> pieces{iovec{const_cast<std::byte*>(message.data()), message.size()},
                              iovec{const_cast<std::byte*>(padding.data()),
                                    full_size && packet > used ? packet - used : 0}};
  Sockaddr destination(to, to.control_port);
  const msghdr header{destination.get(), destination.size(), pieces.data(), pieces.size()};
  // The first try may only report an earlier datagram's ICMP error.
  if (sendmsg(socket_.get(), &header, 0) < 0) {
    sendmsg(socket_.get(), &header, 0);
  }
}

unsigned ControlSocket::on_ready(uint32_t events) {
  if ((events & EPOLLERR) != 0) {
    read_errors();
  }
  std::array<std::byte, kMaxControlMessage> message;
  for (unsigned i = 0; i < kBatch; ++i) {
    Sockaddr source;
    const ssize_t size =
        recvfrom(socket_.get(), message.data(), message.size(), 0, source.get(), &source.size());
    if (size < 0) {
      break;
    }
    const Bytes answer = owner_.on_control(rail_, Bytes(message).first(size));
    if (!answer.empty()) {
      sendto(socket_.get(), answer.data(), answer.size(), 0, source.get(), source.size());
    }
  }
  return 0;
}

void ControlSocket::read_errors() {
  std::array<std::byte, kMaxControlMessage> quoted;
  alignas(cmsghdr) std::array<char, 256> ancillary;
  for (unsigned i = 0; i < kBatch; ++i) {
    iovec piece{quoted.data(), quoted.size()};
    msghdr header{nullptr, 0, &piece, 1, ancillary.data(), ancillary.size()};
    const ssize_t size = recvmsg(socket_.get(), &header, MSG_ERRQUEUE);
    if (size < 0) {
      return;
    }
    const cmsghdr* item = CMSG_FIRSTHDR(&header);
    if (item != nullptr &&
        reinterpret_cast<const sock_extended_err*>(CMSG_DATA(item))->ee_errno == ECONNREFUSED) {
      owner_.on_refused(Bytes(quoted).first(size));
    }
  }
}

}  // namespace ucxft::tcp
