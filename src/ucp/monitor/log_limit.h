#pragma once

#include <algorithm>
#include <utility>

#include "common/clock.h"
#include "common/log.h"

namespace ucxft::monitor {

// One cable that fails is a line for each of thousands of peers. Past a burst, lines that would
// show by default need UCX_LOG_LEVEL=diag. Warnings never use up the errors' allowance.
class LogLimit {
 public:
  static constexpr int kBurst = 32;
  static constexpr Duration kPeriod = std::chrono::milliseconds(250);

  [[nodiscard]] ucs_log_level_t level(ucs_log_level_t wanted, Time now) {
    if (wanted >= UCS_LOG_LEVEL_DIAG) {
      return wanted;
    }
    Allowance& allowance = wanted == UCS_LOG_LEVEL_WARN ? warnings_ : errors_;
    const Time paid_until = std::max(allowance.paid_until, now);
    if (paid_until - now < kBurst * kPeriod) {
      allowance = {paid_until + kPeriod, allowance.limiting && paid_until > now};
      return wanted;
    }
    if (!std::exchange(allowance.limiting, true)) {
      UCXFT_EVENT(wanted,
                  "has too many events, so most are left out for now. 'ucxft status' counts the "
                  "failovers, and UCX_LOG_LEVEL=diag shows all");
    }
    return UCS_LOG_LEVEL_DIAG;
  }

 private:
  struct Allowance {
    Time paid_until;
    bool limiting = false;  // the user has been told of this flood
  };

  Allowance warnings_;
  Allowance errors_;
};

}  // namespace ucxft::monitor
