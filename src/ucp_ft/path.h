#pragma once

#include <cstdint>
#include <vector>

#include "common/rail.h"
#include "ucp_ft/control_message.h"

namespace ucxft::ft {

// A local rail and a remote one that might reach each other.
struct Path {
  LaneId id = 0;
  uint8_t local_rail = 0;
  uint8_t remote_rail = 0;
  RailKind kind = RailKind::kTcp;
  Reach reach = Reach::kSameSubnet;
  uint32_t megabits = 0;      // of the slower end
  bool far = false;           // at either end
  Duty duty = Duty::kActive;  // the later of its ends'
  uint32_t local_domain = 0;
  uint32_t remote_domain = 0;
  uint64_t ends = 0;      // a digest of both rails' addresses
  bool straight = false;  // it gets a lane at once; a crossed pair only when nothing else works
};

// The leader's rail comes first, so that both ends give a pair the same id.
constexpr LaneId lane_id(uint8_t leader_rail, uint8_t follower_rail) {
  return static_cast<LaneId>(leader_rail << 8 | follower_rail);
}

// Pairs rails by reachability. Both ends choose the same pairs.
void choose_straight_paths(std::vector<Path>& paths);

}  // namespace ucxft::ft
