#pragma once

#include <optional>

#include "ucp_ft/timers.h"

namespace ucxft::ft {

// Follows an outage, the time in which no lane to a peer works, and says when to stop waiting.
class Liveness {
 public:
  enum class Verdict { kWait, kLog, kRefused, kTimedOut };

  Liveness(Duration timeout, Time now)
      : timeout_(timeout), since_(now), next_log_(now + kFirstOutageLog) {}

  [[nodiscard]] Verdict update(bool any_lane_works, Time now);

  // We have asked something over every path, and for some time no answer has come back.
  [[nodiscard]] bool silent(Time now) const { return asked_ && now - *asked_ >= kSilence; }

  void on_waiting(bool for_answer, Time now) {
    asked_ = for_answer ? std::optional(asked_.value_or(now)) : std::nullopt;
  }
  void on_heard(bool peer_has_outage, Time now);

  // Only an answer shows that the peer hears us too.
  void on_answer(Time now) { last_answer_ = now; }

  // A query is answered, or a hold has ended. No other message ends the silence: a pong may come
  // over a path that our question does not take, and a reply is repeated even if we cannot be
  // heard.
  void on_question_settled() { asked_.reset(); }
  void on_refused(Time now);

  [[nodiscard]] Duration outage_length(Time now) const { return now - since_.value_or(now); }

  // At either end. It makes rebuilds urgent and brings in the crossed pairs.
  [[nodiscard]] bool outage(Time now) const { return local_outage(now) || now < reported_until_; }
  [[nodiscard]] bool local_outage(Time now) const {
    return since_ && (ever_worked_ || now - *since_ >= kFirstContact);
  }
  [[nodiscard]] bool ever_heard() const { return ever_heard_; }
  [[nodiscard]] bool answered_lately(Time now) const {
    return last_answer_ && now - *last_answer_ < kFirstOutageLog;
  }

  [[nodiscard]] Time deadline(Time now) const { return since_ ? now + kSlowestRetry : kNever; }

 private:
  Duration timeout_;
  std::optional<Time> since_;
  Time next_log_;
  Time reported_until_;
  std::optional<Time> asked_;
  bool ever_worked_ = false;
  bool ever_heard_ = false;
  std::optional<Time> last_answer_;
  std::optional<Time> first_refusal_;
  Time last_refusal_;
};

}  // namespace ucxft::ft
