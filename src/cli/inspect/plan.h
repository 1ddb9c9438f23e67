#pragma once

// Which paths are tried. Both ends of each come to the same answer.

#include <algorithm>
#include <map>
#include <set>

#include "records.h"

namespace ucxft::inspect {

// A host and its partners, by their index among all hosts.
struct Circle {
  unsigned self = 0;
  std::map<unsigned, Host> hosts;

  [[nodiscard]] const Host& own() const { return hosts.at(self); }
  [[nodiscard]] const Rail& near_end(const Observation& path) const {
    return own().rails.at(path.rail);
  }
  [[nodiscard]] const Rail& far_end(const Observation& path) const {
    return hosts.at(path.peer).rails.at(path.peer_rail);
  }
};

// Up to five hosts all meet. In a larger job each meets four, so that the time does not grow: its
// two neighbours, and two that are likely to be behind other switches.
std::set<unsigned> partners_of(unsigned host, unsigned hosts);

// With nothing observed yet.
Observations paths_to_try(const Circle& circle);

// Whether plain UDP is tried beside the lane.
inline bool has_packets(const Rail& one, const Rail& other) {
  return one.contact.udp_port != 0 && other.contact.udp_port != 0;
}

inline constexpr unsigned kLargestPacket = 65535;

// The largest packet that both ends can take.
inline unsigned full_size(const Rail& one, const Rail& other) {
  return std::min({one.interface.mtu, other.interface.mtu, kLargestPacket});
}

}  // namespace ucxft::inspect
