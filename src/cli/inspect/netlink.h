#pragma once

#include <netlink/cache.h>
#include <netlink/netlink.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "records.h"

namespace ucxft::inspect {

struct Link {
  std::string name;
  std::string mac;
  unsigned mtu = 0;
  bool enabled = false;
  bool loopback = false;
  std::vector<Address> addresses;
};

struct NeighbourEntry {
  Neighbour state = Neighbour::kUnknown;
  std::string mac;
};

// By interface and address.
using Neighbours = std::map<std::pair<std::string, std::string>, NeighbourEntry>;

// Reads the kernel's tables. Throws std::runtime_error.
class Netlink {
 public:
  Netlink();

  std::vector<Link> links();

  // The interface by which packets from one address would leave for another. With `through`, only
  // the routes over that interface count. Empty if there is no route, or `to` is this host's own.
  std::string route(const Address& from, const Address& to, const std::string& through = "");

  Neighbours neighbours();

 private:
  using Cache = std::unique_ptr<nl_cache, decltype(&nl_cache_free)>;

  Cache read(int (*fill)(nl_sock*, nl_cache**));

  std::unique_ptr<nl_sock, decltype(&nl_socket_free)> socket_;
};

// Empty if there is none with that index.
std::string interface_name(unsigned index);

}  // namespace ucxft::inspect
