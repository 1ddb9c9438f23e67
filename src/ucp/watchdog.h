#pragma once

#include <sys/timerfd.h>

#include <atomic>

#include "common/clock.h"
#include "common/error.h"
#include "ucxft/detail/file_descriptor.h"

namespace ucxft {

inline constexpr Duration kTickPeriod = std::chrono::milliseconds(1);

inline timespec to_timespec(Duration duration) {
  const auto count = std::chrono::nanoseconds(duration).count();
  return {count / std::nano::den, count % std::nano::den};
}

// Wakes the keeper when a worker's owner has stopped calling progress. The owner keeps putting it
// off, which costs far less than a thread that wakes to look. Any thread may use it.
class Watchdog {
 public:
  Watchdog() : timer_(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)) {
    if (!timer_) {
      throw_errno("timerfd_create");
    }
  }

  // Setting a timer that is due before the scheduler's next tick reprograms the hardware, which in
  // a virtual machine costs as much as a round trip. So only gathered data gets the short leash.
  static constexpr Duration kShortLeash = kTickPeriod;
  static constexpr Duration kLongLeash = std::chrono::milliseconds(6);

  void put_off(Time until) {
    due_.store(until, std::memory_order_relaxed);
    set();
  }

  void set() const { wake_at(due()); }

  // Leaves it due, so that the keeper still takes over if anything else wakes it before.
  void wake_at(Time time) const {
    const itimerspec when{{}, to_timespec(time.time_since_epoch())};
    timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &when, nullptr);
  }

  [[nodiscard]] Time due() const { return due_.load(std::memory_order_relaxed); }

  // Readable once it is due, until it is silenced or put off.
  [[nodiscard]] int fd() const { return timer_.get(); }
  void silence() const {
    uint64_t expirations = 0;
    [[maybe_unused]] const ssize_t size = read(timer_.get(), &expirations, sizeof(expirations));
  }

 private:
  FileDescriptor timer_;
  std::atomic<Time> due_{};
};

}  // namespace ucxft
