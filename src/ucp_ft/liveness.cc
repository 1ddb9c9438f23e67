#include "ucp_ft/liveness.h"

namespace ucxft::ft {

Liveness::Verdict Liveness::update(bool any_lane_works, Time now) {
  if (any_lane_works) {
    ever_worked_ = true;
    since_.reset();
    first_refusal_.reset();
    return Verdict::kWait;
  }
  if (!since_) {
    since_ = now;
    next_log_ = now + kFirstOutageLog;
  }
  if (first_refusal_ && last_refusal_ - *first_refusal_ >= kSustainedRefusal) {
    return Verdict::kRefused;
  }
  if (now - *since_ >= timeout_) {
    return Verdict::kTimedOut;
  }
  if (now >= next_log_) {
    next_log_ = now + kOutageLogPeriod;
    return Verdict::kLog;
  }
  return Verdict::kWait;
}

void Liveness::on_heard(bool peer_has_outage, Time now) {
  ever_heard_ = true;
  first_refusal_.reset();
  reported_until_ = peer_has_outage ? now + kReportedOutage : now;
}

void Liveness::on_refused(Time now) {
  first_refusal_ = first_refusal_.value_or(now);
  last_refusal_ = now;
}

}  // namespace ucxft::ft
