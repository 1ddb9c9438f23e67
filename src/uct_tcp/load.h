#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

#include "common/clock.h"

namespace ucxft::tcp {

// Whether a lane's path keeps up with what is posted, and how fast it moves bulk data.
class Load {
 public:
  [[nodiscard]] bool saturated() const { return saturated_; }

  // In bytes a second.
  [[nodiscard]] double rate() const {
    return (delivered_ + kFirstBytes) / (busy_seconds_ + kFirstSeconds);
  }
  [[nodiscard]] double seconds_for(size_t bytes) const {
    return static_cast<double>(bytes) / rate();
  }

  void on_bulk_posted(size_t bytes) { undelivered_ += bytes; }

  void on_full_socket() {
    saturated_ = true;
    relieved_at_ = kNever;
  }

  // `outstanding` is the bulk data that awaits its acknowledgement.
  void tick(Time now, size_t outstanding, bool socket_is_full) {
    const double elapsed = std::chrono::duration<double>(now - std::exchange(ticked_, now)).count();
    const double kept = kMemorySeconds / (kMemorySeconds + elapsed);
    busy_seconds_ = (busy_seconds_ + (was_busy_ ? elapsed : 0)) * kept;
    delivered_ = (delivered_ + static_cast<double>(undelivered_ - outstanding)) * kept;
    undelivered_ = outstanding;
    was_busy_ = outstanding > 0;

    // A stream that is well spread no longer fills any socket, and must still stay spread.
    const bool streams = socket_is_full || outstanding > kOneMessage;
    relieved_at_ = streams ? kNever : std::min(relieved_at_, now + kSaturatedFor);
    saturated_ = saturated_ && now < relieved_at_;
  }

 private:
  // Both outlast the pauses between the windows of a stream.
  static constexpr Duration kSaturatedFor = std::chrono::milliseconds(100);
  static constexpr double kMemorySeconds = 0.05;

  // Until they are measured, all lanes are alike.
  static constexpr double kFirstSeconds = 1e-4;
  static constexpr double kFirstBytes = 1e5;

  static constexpr size_t kOneMessage = size_t{128} << 10;

  bool saturated_ = false;
  bool was_busy_ = false;
  Time relieved_at_ = kNever;
  Time ticked_;
  size_t undelivered_ = 0;  // as of the last tick, and what was posted since
  double busy_seconds_ = 0;
  double delivered_ = 0;
};

}  // namespace ucxft::tcp
