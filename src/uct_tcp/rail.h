#pragma once

#include <optional>

#include "common/acceptor.h"
#include "common/witness.h"
#include "uct_tcp/control_socket.h"
#include "uct_tcp/lane.h"

namespace ucxft::tcp {

// The interface of one name, whatever address and index it has just now.
class TcpRail final : public Rail {
 public:
  // Throws Error.
  TcpRail(const std::string& name, PortRange ports, RailOwner& owner, Poller& poller);

  [[nodiscard]] RailAddress address() const override { return address_.to_rail_address(); }
  [[nodiscard]] bool up() const override { return up_; }
  [[nodiscard]] Reach reach(const RailAddress& remote, bool same_host) const override {
    return address_.reach(SocketAddress::from(remote), same_host);
  }
  void amend(DeviceInfo& info) const override;
  void send_control(const RailAddress& to, Bytes message, bool full_size) override;
  void knock(const RailAddress& to, Bytes message) override;
  std::unique_ptr<ucxft::Lane> create_lane(const LaneSpec& spec, LaneOwner& owner) override {
    return std::make_unique<Lane>(lanes_, spec, owner);
  }
  unsigned poll() override;
  Time tick(Time now) override;
  void expect_no_reply() override;
  bool arm() override;

 private:
  void on_news(bool carrier_lost);
  void follow_interface(Time now);
  void read_interface();
  void open_sockets();
  void adopt(Bytes greeting, FileDescriptor socket);

  RailOwner& owner_;
  const PortRange ports_;
  Interface interface_;
  LaneGroup lanes_;
  InterfaceWatch watch_;
  Witness witness_;
  std::optional<ControlSocket> control_;
  std::optional<Acceptor> listener_;
  SocketAddress address_;  // it outlasts the interface's, which usually comes back
  std::optional<uint32_t> megabits_;
  bool up_ = false;
  bool warned_ = false;
  Time read_at_ = kNever;
};

}  // namespace ucxft::tcp
