#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace ucxft {

class Worker;
struct Address;

namespace protection {

// The independent paths to a peer on another host: no two share a cable here or a rail there.
// It goes by addresses and our own carriers, and sends nothing.
struct Cover {
  std::string hosts;               // "h0 and h1"
  std::vector<std::string> paths;  // each as "rail (transport, mode)"
  std::vector<std::string> down;   // rails of ours that would otherwise be tried
  std::string one_card;            // the host, if any, where all the paths end in one card
  size_t peer_rails = 0;
  std::map<uint32_t, std::string> rails;  // ours that are meant to carry data, by connector
};

// Nothing for a peer on this host.
[[nodiscard]] std::optional<Cover> survey(const Worker& worker, const Address& peer);

}  // namespace protection
}  // namespace ucxft
