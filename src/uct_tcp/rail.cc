#include "uct_tcp/rail.h"

#include "common/error.h"
#include "common/log.h"
#include "uct_tcp/hardware.h"

namespace ucxft::tcp {
namespace {

// A peer says hello as soon as it is connected, and tries again if it was dropped.
constexpr Duration kHelloTimeout = std::chrono::seconds(3);

// When the process has run out of descriptors, say.
constexpr Duration kReadAgainAfter = std::chrono::milliseconds(100);

}  // namespace

TcpRail::TcpRail(const std::string& name, PortRange ports, RailOwner& owner, Poller& poller)
    : owner_(owner),
      ports_(ports),
      interface_{name},
      lanes_{interface_, poller, traffic()},
      watch_(interface_, poller, std::bind_front(&TcpRail::on_news, this)),
      witness_(ports, owner, poller) {
  read_interface();
}

void TcpRail::amend(DeviceInfo& info) const {
  info.megabits = megabits_.value_or(info.megabits);
  info.interface_index = interface_.index;
  info.address = interface_.address.ip;
}

// Sockets may not be closed inside polling, so the rest waits for the tick.
void TcpRail::on_news(bool carrier_lost) {
  if (!carrier_lost) {
    read_at_ = {};
  } else if (std::exchange(up_, false)) {
    owner_.on_rail_event(*this);
  }
}

void TcpRail::follow_interface(Time now) {
  const auto state = [this] { return std::tuple(up_, address_, megabits_); };
  const auto before = state();
  try {
    read_interface();
    read_at_ = kNever;
    warned_ = false;
  } catch (const Error& error) {
    if (!std::exchange(warned_, true)) {
      UCXFT_WARN("cannot follow a change of %s yet: %s", interface_.name.c_str(), error.what());
    }
    read_at_ = now + kReadAgainAfter;
  }
  if (state() != before) {
    owner_.on_rail_event(*this);
  }
}

void TcpRail::read_interface() {
  const std::optional<Interface> found = find_interface(interface_.name, address_.ip);
  up_ = false;
  if (!found) {
    return;
  }
  if (found->index != interface_.index ||
      (found->address.has_ip() && found->address.ip != address_.ip)) {
    control_.reset();
    listener_.reset();
  }
  interface_ = *found;
  if (!interface_.address.has_ip()) {
    return;
  }
  open_sockets();
  up_ = interface_.carrier;
  if (up_ && !megabits_) {
    megabits_ = megabits_of(interface_);
  }
}

// With the old ports, a peer that has not heard of an interface's rebirth still gets through.
void TcpRail::open_sockets() {
  if (!control_) {
    control_.emplace(interface_, ports_, address_.control_port, *this, owner_, lanes_.poller);
  }
  if (!listener_) {
    listener_.emplace(open_socket(interface_, SOCK_STREAM, ports_, address_.listener_port),
                      sizeof(Hello), kHelloTimeout, lanes_.poller,
                      std::bind_front(&TcpRail::adopt, this));
  }
  address_ = interface_.address;
  address_.listener_port = Sockaddr::of_socket(listener_->socket().get()).port();
  address_.control_port = control_->port();
  address_.witness_port = witness_.port();
}

void TcpRail::send_control(const RailAddress& to, Bytes message, bool full_size) {
  if (control_) {
    control_->send(SocketAddress::from(to), message, full_size);
  }
}

// The far kernel answers by its routing table, which need not lead back to our interface.
void TcpRail::knock(const RailAddress& to, Bytes message) {
  const SocketAddress remote = SocketAddress::from(to);
  witness_.knock(
      {address_.ip, interface_.has_master ? interface_.name : "", remote.ip, remote.witness_port},
      message);
}

unsigned TcpRail::poll() {
  while (Lane* lane = lanes_.bursting.pop_front()) {
    lane->end_burst();
  }
  return 0;
}

Time TcpRail::tick(Time now) {
  if (now >= read_at_) [[unlikely]] {
    follow_interface(now);
  }
  Time deadline =
      std::min({read_at_, witness_.tick(now), listener_ ? listener_->tick(now) : kNever});
  lanes_.ticking.for_each([&](Lane& lane) { deadline = std::min(deadline, lane.tick(now)); });
  return deadline;
}

void TcpRail::expect_no_reply() {
  lanes_.ticking.for_each([](Lane& lane) { lane.expect_no_reply(); });
}

bool TcpRail::arm() {
  poll();
  return true;
}

void TcpRail::adopt(Bytes greeting, FileDescriptor socket) {
  Hello hello;
  static_cast<void>(take(greeting, hello));
  const auto lane = lanes_.awaiting_connection.find(hello.cookie);
  if (lane != lanes_.awaiting_connection.end()) {
    lane->second->adopt(hello, std::move(socket));
  }
}

}  // namespace ucxft::tcp
