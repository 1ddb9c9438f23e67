#pragma once

#include <chrono>
#include <functional>
#include <thread>

namespace ucxft::test {

// Whether `holds` comes true within a time that even a loaded machine meets. It naps now and then,
// as the threads that it waits for may have no core of their own.
[[nodiscard]] inline bool eventually(const std::function<bool()>& holds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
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
