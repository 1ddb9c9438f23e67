#include "plan.h"

#include <algorithm>

#include "address.h"

namespace ucxft::inspect {
namespace {

bool could_meet(const Rail& one, const Rail& other) {
  return one.usable() && other.usable() && one.is_tcp() == other.is_tcp() &&
         one.interface.name.empty() == other.interface.name.empty() &&
         is_ipv4(one.address) == is_ipv4(other.address) && one.address.text != other.address.text;
}

bool are_neighbours(const Rail& one, const Rail& other) {
  return could_meet(one, other) && in_one_subnet(one.address, other.address);
}

bool has_neighbour(const Rail& rail, const Host& host) {
  return std::ranges::any_of(host.rails,
                             [&](const Rail& other) { return are_neighbours(rail, other); });
}

}  // namespace

std::set<unsigned> partners_of(unsigned host, unsigned hosts) {
  std::set<unsigned> partners;
  for (const unsigned stride : {1U, std::max(2U, hosts / 3)}) {
    partners.insert((host + stride) % hosts);
    partners.insert((host + hosts - stride % hosts) % hosts);
  }
  partners.erase(host);
  return partners;
}

// Like the library, it routes only between rails that have no partner in their own subnet.
Observations paths_to_try(const Circle& circle) {
  Observations paths;
  for (const auto& [index, peer] : circle.hosts) {
    for (unsigned near = 0; index != circle.self && near < circle.own().rails.size(); ++near) {
      for (unsigned far = 0; far < peer.rails.size(); ++far) {
        const Rail& one = circle.own().rails[near];
        const Rail& other = peer.rails[far];
        if (are_neighbours(one, other) || (could_meet(one, other) && !has_neighbour(one, peer) &&
                                           !has_neighbour(other, circle.own()))) {
          paths.push_back({.rail = near, .peer = index, .peer_rail = far});
        }
      }
    }
  }
  return paths;
}

}  // namespace ucxft::inspect
