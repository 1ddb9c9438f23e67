#pragma once

#include <chrono>
#include <functional>
#include <thread>

namespace ucxft::test {

// Whether `holds` comes true within a time that, by default, even a loaded machine meets. It naps
// now and then, as the threads that it waits for may have no core of their own.
[[nodiscard]] inline bool eventually(const std::function<bool()>& holds,
                                     std::chrono::seconds patience = std::chrono::seconds(30)) {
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
