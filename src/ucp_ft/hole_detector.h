#pragma once

#include <optional>

#include "common/lane.h"
#include "ucp_ft/control_message.h"
#include "ucp_ft/timers.h"

namespace ucxft::ft {

// Finds a lane that has stopped without any sign. It never judges by silence alone: the peer must
// say twice, over whatever path works, that nothing more has arrived.
class HoleDetector {
 public:
  // Returns the id of a query that must now go over every path. `patience` is how long the lane
  // may stand still before the first query, and again between the two answers.
  [[nodiscard]] std::optional<RequestId> sample(const LaneProgress& progress, Duration patience,
                                                Time now, Duration pace = {});

  void on_answer(RequestId id, uint64_t arrived, bool over_own_path, Time now);

  [[nodiscard]] bool asking() const { return asking_; }
  [[nodiscard]] bool is_hole() const { return hole_; }

  // Control messages still get through beside the lane, so a new generation could work.
  [[nodiscard]] bool path_is_live() const;

  [[nodiscard]] bool stalled(Time now) const {
    return hole_ || (waiting_ && now - moved_ >= kStalledAfter);
  }
  [[nodiscard]] std::optional<Time> still_since() const {
    return waiting_ ? std::optional(moved_) : std::nullopt;
  }
  [[nodiscard]] Time deadline(Time now) const;

 private:
  void on_movement(Time now);

  bool waiting_ = false;
  uint64_t acknowledged_ = 0;
  Time moved_;

  bool asking_ = false;
  Retry queries_;
  RequestId last_query_;
  RequestId first_query_;  // of this standstill: answers to earlier ones say nothing about it
  std::optional<RequestId> own_path_answer_;

  std::optional<uint64_t> arrived_;  // the first of the two answers
  Time answered_;
  std::optional<RequestId> confirming_query_;  // the first one asked long enough after it
  bool hole_ = false;
};

// Doubles the patience after each false alarm, or incast would move every sender at once.
class Patience {
 public:
  explicit Patience(Duration least) : least_(least) {}

  [[nodiscard]] Duration at(Time now) const { return least_ * (1 << doublings(now)); }

  void on_false_alarm(Time now) {
    false_alarms_ = std::min(doublings(now) + 1, kMostDoublings);
    last_alarm_ = now;
  }

 private:
  static constexpr int kMostDoublings = 4;

  [[nodiscard]] int doublings(Time now) const {
    return now - last_alarm_ < kCalmPeriod ? false_alarms_ : 0;
  }

  Duration least_;
  int false_alarms_ = 0;
  Time last_alarm_;
};

}  // namespace ucxft::ft
