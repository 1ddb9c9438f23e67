#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/poller.h"
#include "uct_tcp/socket_address.h"

struct nl_sock;
struct nlmsghdr;

namespace ucxft::tcp {

struct Interface {
  std::string name;
  int index = 0;
  SocketAddress address;  // without ports. Its best one: IPv4 before IPv6, lasting before temporary
  bool carrier = false;
  bool has_master = false;   // a bond, a bridge or a VRF
  bool may_lead_out = true;  // by its kind: a tunnel or a bridge needs a card below it
};

// Both throw Error. Among equally good addresses, the second keeps `current`.
std::vector<Interface> list_interfaces();
std::optional<Interface> find_interface(const std::string& name, const IpAddress& current);

// Listens to netlink for what concerns one interface, or a new one of its name.
class InterfaceWatch final : private Poller::Handler {
 public:
  // After a lost carrier there is nothing more to find out. After other news it has to be read.
  using Listener = std::function<void(bool carrier_lost)>;

  // Throws Error.
  InterfaceWatch(const Interface& interface, Poller& poller, Listener listener);
  ~InterfaceWatch();

 private:
  unsigned on_ready(uint32_t events) override;
  void on_message(nlmsghdr& message);

  const Interface& interface_;
  Poller& poller_;
  Listener listener_;
  std::unique_ptr<nl_sock, void (*)(nl_sock*)> events_;
};

}  // namespace ucxft::tcp
