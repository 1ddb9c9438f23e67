#pragma once

#include "ucp_ft/timers.h"

namespace ucxft::ft {

// How long an overloaded peer, or this process, takes to answer just now. Nothing is repeated any
// sooner: between many peers, repeats would become the very load that delays their answers.
class Pace {
 public:
  void on_echo(Duration delay, Time now) {
    delay_ = delay < kOverloadDelay ? Duration{} : std::min(delay, kSlowestPace);
    last_echo_ = now;
  }

  // Zero when all is well.
  [[nodiscard]] Duration at(Time now) const {
    return now - last_echo_ < kPaceLifetime * delay_ ? delay_ : Duration{};
  }

  [[nodiscard]] Time last_echo() const { return last_echo_; }

 private:
  Duration delay_{};
  Time last_echo_;
};

}  // namespace ucxft::ft
