#pragma once

#include "common/clock.h"
#include "common/log.h"

namespace ucxft::monitor {

// One cable that fails is a line for each of thousands of peers. Past a burst, lines that would
// show by default need UCX_LOG_LEVEL=diag.
class LogLimit {
 public:
  static constexpr int kBurst = 32;
  static constexpr Duration kPeriod = std::chrono::milliseconds(250);

  [[nodiscard]] ucs_log_level_t level(ucs_log_level_t wanted, Time now) {
    if (wanted >= UCS_LOG_LEVEL_DIAG) {
      return wanted;
    }
    const Time paid_until = std::max(paid_until_, now);
    if (paid_until - now < kBurst * kPeriod) {
      limiting_ = limiting_ && paid_until > now;
      paid_until_ = paid_until + kPeriod;
      return wanted;
    }
    if (!std::exchange(limiting_, true)) {
      UCXFT_WARN(
          "too many events, so most are left out for now. 'ucxft status' counts all, and "
          "UCX_LOG_LEVEL=diag shows all");
    }
    return UCS_LOG_LEVEL_DIAG;
  }

 private:
  Time paid_until_;
  bool limiting_ = false;  // the user has been told of this flood
};

}  // namespace ucxft::monitor
