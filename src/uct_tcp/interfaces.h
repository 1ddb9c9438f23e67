#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/poller.h"
#include "uct_tcp/socket_address.h"

struct nl_sock;

namespace ucxft::tcp {

struct Interface {
  std::string name;
  int index = 0;
  SocketAddress address;  // without ports
};

// The interfaces that have an address, each with one of them: IPv4 if it has that. Throws Error.
std::vector<Interface> list_interfaces();

// Follows one interface's carrier through netlink.
class CarrierWatch final : private Poller::Handler {
 public:
  // Throws Error.
  CarrierWatch(std::string name, Poller& poller, std::function<void()> on_change);
  ~CarrierWatch();

  [[nodiscard]] bool up() const { return up_; }

 private:
  unsigned on_ready(uint32_t events) override;
  [[nodiscard]] bool read_carrier() const;

  using Socket = std::unique_ptr<nl_sock, void (*)(nl_sock*)>;

  std::string name_;
  Poller& poller_;
  std::function<void()> on_change_;
  Socket events_;
  bool up_ = false;
};

}  // namespace ucxft::tcp
