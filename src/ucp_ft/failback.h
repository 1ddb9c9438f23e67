#pragma once

#include <optional>

#include "ucp_ft/timers.h"

namespace ucxft::ft {

// Decides when a path that has no lane may get one. The path must carry full-size pings both
// ways, for longer each time it flaps.
class Failback {
 public:
  explicit Failback(Time now) { pings_.start(now); }

  // `lifetime` is how long the lane was healthy.
  void on_lane_lost(Duration lifetime, Time now);

  void set_pace(Duration pace) { pace_ = pace; }
  [[nodiscard]] bool ping_due(Time now);
  void on_pong(Time pinged_at, Time now);

  // In an outage one answer is enough.
  [[nodiscard]] bool proven(bool outage, Time now) const;

  [[nodiscard]] Time deadline(Time now) const;

 private:
  [[nodiscard]] bool answering(Time now) const {
    return last_pong_ && now - *last_pong_ <= kProofGap;
  }

  [[nodiscard]] Time next_proof_ping() const {
    return last_ping_ + std::max(pace_, kProofPingPeriod);
  }

  Retry pings_;
  Duration pace_{};
  Time last_ping_;
  Time proof_start_;  // when the first and the last answered pings were sent
  Time proof_end_;
  std::optional<Time> last_pong_;
  bool ever_answered_ = false;
  Duration hold_down_{};
  Duration rebuild_delay_{};
};

}  // namespace ucxft::ft
