#pragma once

// What the hosts find out and tell each other. Nothing here is a judgement.

#include <cstdint>
#include <string>
#include <vector>

namespace ucxft::inspect {

// A rank's first message. Every version must be able to read it, so it never changes.
struct Greeting {
  std::string host_name;
  std::string network_stack;  // the same for the ranks of one host
  std::string ucxft_version;
};

// An IP address or a GID, with its subnet.
struct Address {
  std::string text;  // empty if there is none
  unsigned prefix_bits = 0;
};

// The kernel's interface for a TCP rail or a RoCE port.
struct Interface {
  std::string name;  // empty on InfiniBand
  std::string mac;
  unsigned mtu = 0;
  bool enabled = true;
  bool strict_reverse_path = false;
  bool arp_filter = false;
  bool arp_keeps_apart = false;     // it and its rivals speak only for their own addresses
  std::vector<std::string> rivals;  // the host's other interfaces in its IPv4 subnet
  std::string way_back;  // the interface by which its address's packets leave for that subnet
};

// Where a rail takes part in the trials.
struct Contact {
  std::string worker_address;
  uint16_t udp_port = 0;
  uint16_t tcp_port = 0;
  uint64_t secret = 0;
};

struct Rail {
  std::string name;
  std::string transport;
  bool up = false;
  bool backup = false;
  bool far = false;
  uint32_t megabits = 0;
  uint32_t failure_domain = 0;
  std::string mode;
  std::string mode_reason;
  uint32_t connector = 0;
  bool internal = false;
  Address address;
  Interface interface;
  Contact contact;

  [[nodiscard]] bool is_tcp() const { return transport == "tcp"; }
  [[nodiscard]] bool usable() const { return up && !internal && !address.text.empty(); }
  [[nodiscard]] std::string label() const {
    return is_tcp() || interface.name.empty() ? name : name + " (" + interface.name + ")";
  }
};

struct Host {
  std::string name;
  std::string ucxft_version;
  std::string ucx_version;
  std::string error;  // why a job could not start here
  std::vector<std::string> warnings;
  uint64_t lockable_bytes = UINT64_MAX;
  uint16_t first_port = 0;  // of UCX_TCP_PORT_RANGE
  uint16_t last_port = 0;
  std::vector<Rail> rails;
};

enum class Connect { kUnanswered, kUnreachable, kRefused, kAccepted };
enum class Neighbour { kUnknown, kSilent, kAnswered };

// One host's side of a path that was tried.
struct Observation {
  unsigned rail = 0;
  unsigned peer = 0;  // an index among the hosts
  unsigned peer_rail = 0;
  bool lane_delivered = false;  // the peer's message arrived intact, over a lane on this path
  unsigned largest_packet = 0;  // of the peer's UDP packets, with its headers
  std::string stray_arrival;    // another interface on which one of them arrived
  Connect connect = Connect::kUnanswered;
  Neighbour neighbour = Neighbour::kUnknown;
  std::string neighbour_mac;
  bool has_route = false;  // to the peer, through this rail
  std::string way_back;    // where the routing table sends this rail's packets to the peer
};

using Observations = std::vector<Observation>;

}  // namespace ucxft::inspect
