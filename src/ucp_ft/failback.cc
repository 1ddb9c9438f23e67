#include "ucp_ft/failback.h"

namespace ucxft::ft {

void Failback::on_lane_lost(Duration lifetime, Time now) {
  hold_down_ = lifetime >= kCalmPeriod
                   ? kFirstHoldDown
                   : std::clamp(2 * hold_down_, kFirstHoldDown, kLongestHoldDown);
  rebuild_delay_ = lifetime >= kShortLife
                       ? Duration{}
                       : std::clamp(2 * rebuild_delay_, kFirstRetry, kSlowestRebuild);
  last_pong_.reset();
  pings_.start(now);
}

bool Failback::ping_due(Time now) {
  const bool due = answering(now)
                       ? now >= last_ping_ + kProofPingPeriod
                       : pings_.due(now, ever_answered_ ? kSlowestRetry : kSlowestUnheardPing);
  if (due) {
    last_ping_ = now;
  }
  return due;
}

void Failback::on_pong(Time now) {
  if (!answering(now)) {
    first_pong_ = now;
  }
  last_pong_ = now;
  ever_answered_ = true;
}

bool Failback::proven(bool outage, Time now) const {
  return answering(now) && now - pings_.started() >= rebuild_delay_ &&
         (outage || *last_pong_ - first_pong_ >= hold_down_);
}

Time Failback::deadline(Time now) const {
  return answering(now) ? last_ping_ + kProofPingPeriod : pings_.next();
}

}  // namespace ucxft::ft
