#pragma once

// What a worker tells 'ucxft status' of a rail, in JSON under these names.

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>

namespace ucxft {

struct RailStatus {
  std::string name;
  std::string transport;
  std::string state;
  std::string mode;
  bool backup = false;
  uint64_t bytes_sent = 0;
  uint64_t bytes_received = 0;
  uint64_t failovers = 0;

  // Of the last failover, if there was one.
  std::string last_cause;
  std::string last_peer;
  double last_seconds_ago = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RailStatus, name, transport, state, mode, backup, bytes_sent,
                                   bytes_received, failovers, last_cause, last_peer,
                                   last_seconds_ago)

}  // namespace ucxft
