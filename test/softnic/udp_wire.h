// The wire of SOFTNIC_NETDEVS: each device sends on its own interface and follows it.
#pragma once

#include <map>

#include "softnic/netdev.h"
#include "softnic/udp_socket.h"

namespace softnic {

class UdpWire : public Wire {
 public:
  Attachment attach(Device& device) override {
    Link& link = links_.try_emplace(&device, device).first->second;
    link.follow(device);
    return link.socket.attachment();
  }

  void send(Device& source, const Header& header, Bytes payload) override {
    links_.at(&source).socket.send(header, payload);
  }

  bool receive() override {
    bool received = false;
    for (auto& [device, link] : links_) {
      link.follow(*device);
      received |= link.socket.receive();
    }
    return received;
  }

  void flush() override {
    for (auto& [device, link] : links_) {
      link.socket.flush();
    }
  }

  bool prepare_sleep(std::vector<pollfd>& wakers) const override {
    for (const auto& [device, link] : links_) {
      wakers.push_back(link.socket.waker());
    }
    return true;
  }

 private:
  struct Link {
    explicit Link(Device& device) : socket(device), netdev(device.port().netdev) {}

    void follow(Device& device) {
      socket.move_to(netdev.index());
      device.set_address(netdev.address());
      device.set_up(netdev.has_carrier());
    }

    UdpSocket socket;
    NetdevWatch netdev;
  };

  std::map<Device*, Link> links_;
};

}  // namespace softnic
