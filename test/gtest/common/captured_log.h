#pragma once

#include <gtest/gtest.h>
#include <ucs/debug/log_def.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <string>
#include <vector>

namespace ucxft::test {

// Keeps what any thread logs through UCS. An error that the test did not take fails it.
// There is one at a time.
class CapturedLog {
 public:
  CapturedLog() { ucs_log_push_handler(capture); }
  CapturedLog(const CapturedLog&) = delete;
  CapturedLog& operator=(const CapturedLog&) = delete;

  ~CapturedLog() {
    ucs_log_pop_handler();
    for (const Line& line : std::exchange(lines_, {})) {
      EXPECT_GT(line.level, UCS_LOG_LEVEL_ERROR) << "unexpected error: " << line.text;
      if (testing::Test::HasFailure()) {
        printf("log: %s\n", line.text.c_str());
      }
    }
  }

  // Removes and returns the lines that contain `words`.
  std::vector<std::string> take(const std::string& words) {
    const std::lock_guard hold(mutex_);
    std::vector<std::string> taken;
    std::erase_if(lines_, [&](const Line& line) {
      const bool matches = line.text.find(words) != std::string::npos;
      if (matches) {
        taken.push_back(line.text);
      }
      return matches;
    });
    return taken;
  }

  [[nodiscard]] bool took(const std::string& words) { return !take(words).empty(); }

 private:
  struct Line {
    ucs_log_level_t level;
    std::string text;
  };

  static ucs_log_func_rc_t capture(const char* /*file*/, unsigned /*line*/,
                                   const char* /*function*/, ucs_log_level_t level,
                                   const ucs_log_component_config_t* /*component*/,
                                   const char* format, va_list arguments) {
    if (level > UCS_LOG_LEVEL_WARN) {
      return UCS_LOG_FUNC_RC_CONTINUE;
    }
    std::array<char, 1024> text{};
    vsnprintf(text.data(), text.size(), format, arguments);
    const std::lock_guard hold(mutex_);
    lines_.push_back({level, text.data()});
    return UCS_LOG_FUNC_RC_STOP;
  }

  static inline std::mutex mutex_;
  static inline std::vector<Line> lines_;
};

}  // namespace ucxft::test
