#pragma once

#include <optional>

#include "ucp_ft/timers.h"

namespace ucxft::ft {

// How long one path takes, so that a slow one is not mistaken for a hole. It keeps the least of its
// samples, because a peer that was not scheduled makes any path look slow. A longer one counts only
// when it has caused a false alarm.
class RoundTrip {
 public:
  void on_sample(Duration sample, Time now) {
    least_ = std::min(least_.value_or(sample), sample);
    if (now < congested_until_ && sample >= congested_ / 4) {
      congested_until_ = now + kCalmPeriod;
    }
  }

  // What was sent before the path was declared a hole has come back after all.
  void on_false_alarm(Duration sample, Time now) {
    congested_ = std::max(now < congested_until_ ? congested_ : Duration{}, sample);
    congested_until_ = now + kCalmPeriod;
  }

  // A path that comes back may take another way.
  void forget_least() { least_.reset(); }

  [[nodiscard]] Duration least() const {
    return std::min(least_.value_or(Duration{}), kLivePathPatience);
  }

  // How long its lane may stand still, at least.
  [[nodiscard]] Duration patience(Time now) const {
    const Duration congested = now < congested_until_ ? 2 * congested_ : Duration{};
    return std::min(std::max(least(), congested), kLivePathPatience);
  }

 private:
  std::optional<Duration> least_;
  Duration congested_{};
  Time congested_until_;
};

}  // namespace ucxft::ft
