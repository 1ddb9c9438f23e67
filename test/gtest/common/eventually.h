#pragma once

#include <chrono>
#include <functional>
#include <thread>

namespace ucxft::test {

inline constexpr std::chrono::seconds kLongWait(30);  // enough even on a loaded machine

// Whether `holds` comes true in time. It naps now and then, as the threads that it waits for may
// have no core of their own.
[[nodiscard]] inline bool eventually(const std::function<bool()>& holds,
                                     std::chrono::seconds patience = kLongWait) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (unsigned tries = 1; !holds(); ++tries) {
    if (tries % 32 == 0) {
      if (std::chrono::steady_clock::now() > deadline) {
        return false;
      }
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }
  return true;
}

}  // namespace ucxft::test
