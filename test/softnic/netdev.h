// The network interface under a RoCE port.
#pragma once

#include <atomic>
#include <string>
#include <thread>

#include "softnic/device.h"

namespace softnic {

// One port for each name in the comma-separated list. Throws, naming the cause, on a bad name.
std::vector<Port> ports_on_netdevs(const std::string& names);

// Follows an interface's carrier. Asking takes a kernel lock that anyone may hold for a long time,
// so a thread of its own asks, and packets never wait.
class CarrierWatch {
 public:
  explicit CarrierWatch(std::string netdev);

  [[nodiscard]] bool has_carrier() const { return carrier_; }

 private:
  [[nodiscard]] bool ask() const;
  void follow(const std::stop_token& stop);

  std::string netdev_;
  Descriptor link_events_;
  std::atomic<bool> carrier_;
  std::jthread thread_;
};

}  // namespace softnic
