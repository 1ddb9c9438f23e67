#pragma once

#include <deque>
#include <list>
#include <string>
#include <vector>

#include "common/acceptor.h"
#include "common/port_range.h"
#include "common/rail.h"
#include "common/sockaddr.h"

namespace ucxft {

// Tells a dead process from a stopped one, a dead path and a firewall. It is a TCP port that
// carries no data: the kernel accepts a connection to it exactly while its process lives. An ICMP
// error would not do, since firewalls send the same one and the kernel limits its rate.
class Witness {
 public:
  struct Call {
    IpAddress from;      // none: the kernel chooses
    std::string device;  // likewise
    IpAddress to;
    uint16_t port;
  };

  // Throws Error.
  Witness(PortRange ports, RailOwner& owner, Poller& poller);
  ~Witness();

  [[nodiscard]] uint16_t port() const { return port_; }

  // As Rail::knock.
  void knock(Call call, Bytes message);

  // Returns when it needs another.
  Time tick(Time now);

 private:
  class Knock;

  struct Waiting {
    Call call;
    std::vector<std::byte> message;
  };

  void answer(Bytes message, const FileDescriptor& socket);

  RailOwner& owner_;
  Poller& poller_;
  Acceptor listener_;
  uint16_t port_;
  std::deque<Waiting> waiting_;
  std::list<Knock> knocks_;  // oldest first
};

}  // namespace ucxft
