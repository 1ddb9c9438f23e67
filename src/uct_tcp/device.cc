#include "uct_tcp/device.h"

#include <fstream>

#include "common/acceptor.h"
#include "uct_tcp/control_socket.h"
#include "uct_tcp/lane.h"

namespace ucxft::tcp {
namespace {

// Within a host nothing beats loopback. A virtual interface tells no speed.
constexpr uint32_t kLoopbackMegabits = 10'000'000;
constexpr uint32_t kUnknownMegabits = 10'000;

// A peer says hello as soon as it is connected, and tries again if it was dropped.
constexpr Duration kHelloTimeout = std::chrono::seconds(1);

class TcpRail final : public Rail {
 public:
  TcpRail(const Interface& interface, RailOwner& owner, Poller& poller)
      : lanes_{interface, poller},
        carrier_(interface.name, poller, [this, &owner] { owner.on_rail_event(*this); }),
        control_(interface, *this, owner, poller),
        listener_(open_socket(interface, SOCK_STREAM), sizeof(Hello), kHelloTimeout, poller,
                  std::bind_front(&TcpRail::adopt, this)),
        address_(interface.address) {
    address_.listener_port = bound_port(listener_.socket());
    address_.control_port = control_.port();
  }

  [[nodiscard]] RailAddress address() const override { return address_.to_rail_address(); }
  [[nodiscard]] bool up() const override { return carrier_.up(); }

  [[nodiscard]] Reach reach(const RailAddress& remote, bool same_host) const override {
    return address_.reach(SocketAddress::from(remote), same_host);
  }

  void send_control(const RailAddress& to, Bytes message, bool full_size) override {
    control_.send(SocketAddress::from(to), message, full_size);
  }

  std::unique_ptr<ucxft::Lane> create_lane(const LaneSpec& spec, LaneOwner& owner) override {
    return std::make_unique<Lane>(lanes_, spec, owner);
  }

  unsigned poll() override {
    while (Lane* lane = lanes_.bursting.pop_front()) {
      lane->end_burst();
    }
    return 0;
  }

  Time tick(Time now) override {
    Time deadline = listener_.tick(now);
    lanes_.ticking.for_each([&](Lane& lane) { deadline = std::min(deadline, lane.tick(now)); });
    return deadline;
  }

  bool arm() override {
    poll();
    return true;
  }

 private:
  void adopt(Bytes greeting, FileDescriptor socket) {
    Hello hello;
    static_cast<void>(take(greeting, hello));
    const auto lane = lanes_.awaiting_connection.find(hello.cookie);
    if (lane != lanes_.awaiting_connection.end()) {
      lane->second->adopt(hello, std::move(socket));
    }
  }

  LaneGroup lanes_;
  CarrierWatch carrier_;
  ControlSocket control_;
  Acceptor listener_;
  SocketAddress address_;
};

class TcpDevice final : public Device {
 public:
  explicit TcpDevice(Interface interface) : interface_(std::move(interface)) {
    const std::filesystem::path entry = "/sys/class/net/" + interface_.name;
    int64_t speed = 0;
    std::ifstream(entry / "speed") >> speed;
    info_ = {.kind = RailKind::kTcp,
             .transport = "tcp",
             .name = interface_.name,
             .megabits = speed > 0 ? static_cast<uint32_t>(speed) : kUnknownMegabits,
             .placement = locate(entry)};
    if (interface_.address.loopback != 0) {
      info_.megabits = kLoopbackMegabits;
    }
  }

  std::unique_ptr<Rail> open_rail(RailOwner& owner, Poller& poller) override {
    return std::make_unique<TcpRail>(interface_, owner, poller);
  }

 private:
  Interface interface_;
};

}  // namespace

std::vector<std::unique_ptr<Device>> open_devices(const DeviceFilter& selected) {
  std::vector<std::unique_ptr<Device>> devices;
  for (Interface& interface : list_interfaces()) {
    if (selected(interface.name)) {
      devices.push_back(std::make_unique<TcpDevice>(std::move(interface)));
    }
  }
  return devices;
}

}  // namespace ucxft::tcp
