#include "packet_trial.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <random>
#include <system_error>

#include "address.h"
#include "netlink.h"

namespace ucxft::inspect {
namespace {

constexpr unsigned kSmallPacket = 128;
// The MTUs that switches and tunnels commonly have.
constexpr std::array kCommonSizes{1500U, 1280U, 9000U, 1450U, 1400U, 4200U, 2044U, 8000U, 576U};

unsigned header_bytes(const Rail& rail) { return is_ipv4(rail.address) ? 28 : 48; }

void check(bool succeeded, const Rail& rail) {
  if (!succeeded) {
    throw std::system_error(errno, std::generic_category(),
                            "the doctor cannot open a socket on " + rail.interface.name);
  }
}

void set_option(const FileDescriptor& socket, int level, int name, int value) {
  setsockopt(socket.get(), level, name, &value, sizeof(value));
}

enum class Binding { kInterface, kAddressOnly };

// A firewall may be open for UCX_TCP_PORT_RANGE alone, so the ports that peers call are within it.
FileDescriptor open_socket(const Rail& rail, int type, Binding binding, unsigned first_port = 0,
                           unsigned last_port = 0) {
  FileDescriptor opened(
      socket(SocketAddress(rail.address).family(), type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const std::string& name = rail.interface.name;
  check(opened.get() >= 0, rail);
  check(binding == Binding::kAddressOnly ||
            setsockopt(opened.get(), SOL_SOCKET, SO_BINDTODEVICE, name.data(), name.size()) == 0,
        rail);
  for (unsigned port = first_port; port <= last_port; ++port) {
    SocketAddress own(rail.address, port);
    if (bind(opened.get(), own.get(), own.size()) == 0) {
      return opened;
    }
    check((errno == EADDRINUSE || errno == EACCES) && port != 0, rail);
  }
  throw std::runtime_error("UCX_TCP_PORT_RANGE has no free port left for " + name);
}

uint16_t port_of(const FileDescriptor& socket) {
  SocketAddress own({});
  socklen_t size = own.size();
  getsockname(socket.get(), own.get(), &size);
  return own.port();
}

unsigned arrival_index(msghdr& message) {
  const cmsghdr* note = CMSG_FIRSTHDR(&message);
  if (note == nullptr) {
    return 0;
  }
  return note->cmsg_level == IPPROTO_IP
             ? reinterpret_cast<const in_pktinfo*>(CMSG_DATA(note))->ipi_ifindex
             : reinterpret_cast<const in6_pktinfo*>(CMSG_DATA(note))->ipi6_ifindex;
}

}  // namespace

PacketTrial::PacketTrial(const Host& host, Rail& rail)
    : receiver_(
          open_socket(rail, SOCK_DGRAM, Binding::kAddressOnly, host.first_port, host.last_port)) {
  if (is_ipv4(rail.address)) {
    set_option(receiver_, IPPROTO_IP, IP_PKTINFO, 1);
  } else {
    set_option(receiver_, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1);
  }
  rail.contact.udp_port = port_of(receiver_);
  if (rail.is_tcp()) {
    listener_ =
        open_socket(rail, SOCK_STREAM, Binding::kInterface, host.first_port, host.last_port);
    check(listen(listener_.get(), SOMAXCONN) == 0, rail);
    rail.contact.tcp_port = port_of(listener_);
  }
  std::random_device random;
  rail.contact.secret = std::uniform_int_distribution<uint64_t>()(random);
  rail_ = rail;
}

void PacketTrial::start(const Circle& circle, Observation& path) {
  const Rail& far_end = circle.far_end(path);
  Probe& probe = probes_.emplace_back(Probe{path,
                                            far_end,
                                            {far_end.contact.secret, circle.self, path.rail},
                                            open_socket(rail_, SOCK_DGRAM, Binding::kInterface)});
  // Whole packets, whatever the kernel has learnt of this path.
  set_option(probe.datagrams, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE);
  set_option(probe.datagrams, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_PROBE);
  if (rail_.is_tcp()) {
    probe.call = open_socket(rail_, SOCK_STREAM, Binding::kInterface);
    // Closing then resets it, and leaves no port of the range in TIME_WAIT.
    const linger at_once{1, 0};
    setsockopt(probe.call.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
    SocketAddress listener(far_end.address, far_end.contact.tcp_port);
    if (connect(probe.call.get(), listener.get(), listener.size()) != 0 && errno != EINPROGRESS) {
      probe.call = FileDescriptor();
    }
  }
}

void PacketTrial::step() {
  constexpr int kMostPackets = 256;  // a flood must not keep us here
  for (int packet = 0; packet < kMostPackets && receive(); ++packet) {
  }
  if (!probes_.empty()) {
    check_call(probes_.front());
    send_round(probes_.front());
    probes_.splice(probes_.end(), probes_, probes_.begin());
  }
}

void PacketTrial::send_round(Probe& probe) const {
  static const std::array<char, kLargestPacket> padding{};
  const unsigned full = full_size(rail_, probe.far_end);
  SocketAddress to(probe.far_end.address, probe.far_end.contact.udp_port);
  for (const unsigned size :
       {full, std::min(full, kCommonSizes[probe.round++ % kCommonSizes.size()]), kSmallPacket}) {
    const size_t used = header_bytes(rail_) + sizeof(Label);
    std::array pieces{iovec{&probe.label, sizeof(Label)},
                      iovec{const_cast<char*>(padding.data()), size > used ? size - used : 0}};
    const msghdr message{to.get(), to.size(), pieces.data(), pieces.size()};
    sendmsg(probe.datagrams.get(), &message, 0);  // The receiver reports what is missing.
  }
}

void PacketTrial::check_call(Probe& probe) {
  pollfd call{probe.call.get(), POLLOUT};
  if (poll(&call, 1, 0) == 1) {
    int error = 0;
    socklen_t size = sizeof(error);
    getsockopt(call.fd, SOL_SOCKET, SO_ERROR, &error, &size);
    probe.path.connect = error == 0              ? Connect::kAccepted
                         : error == ECONNREFUSED ? Connect::kRefused
                         : error == EHOSTUNREACH ? Connect::kUnreachable
                                                 : Connect::kUnanswered;
    probe.call = FileDescriptor();
  }
}

bool PacketTrial::receive() {
  Label label{};
  iovec piece{&label, sizeof(label)};
  alignas(cmsghdr) char notes[CMSG_SPACE(sizeof(in6_pktinfo))];
  msghdr message{nullptr, 0, &piece, 1, notes, sizeof(notes)};
  const ssize_t size = recvmsg(receiver_.get(), &message, MSG_TRUNC);
  for (Probe& probe : probes_) {
    Observation& path = probe.path;
    if (label.secret == rail_.contact.secret && label.host == path.peer &&
        label.rail == path.peer_rail) {
      path.largest_packet = std::max<unsigned>(path.largest_packet, size + header_bytes(rail_));
      if (const std::string arrival = interface_name(arrival_index(message));
          arrival != rail_.interface.name) {
        path.stray_arrival = arrival;
      }
    }
  }
  return size >= 0;
}

}  // namespace ucxft::inspect
