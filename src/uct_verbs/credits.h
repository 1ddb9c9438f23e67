#pragma once

#include <cstdint>

#include "ucxft/serial.h"

namespace ucxft::verbs {

// Keeps one peer from filling a shared receive queue. A grant is the count of messages that a
// receiver has consumed so far, so one that is skipped loses nothing.
class Credits {
 public:
  using Grant = Serial<24, struct GrantTag>;

  static constexpr uint32_t kWindow = 256;

  // The sending side.
  [[nodiscard]] bool available() const { return sent_ - returned_ < kWindow; }
  [[nodiscard]] uint64_t sent() const { return sent_; }
  [[nodiscard]] uint64_t returned() const { return returned_; }
  [[nodiscard]] bool is_news(Grant grant) const { return grant != Grant(returned_); }
  void spend() { ++sent_; }

  // False if it counts messages that were never sent.
  [[nodiscard]] bool accept(Grant grant) {
    const uint32_t more = grant.since(Grant(returned_));
    if (more > sent_ - returned_) {
      return false;
    }
    returned_ += more;
    return true;
  }

  // The receiving side.
  [[nodiscard]] uint64_t consumed() const { return consumed_; }
  [[nodiscard]] bool owed() const { return consumed_ != granted_; }
  [[nodiscard]] bool grant_is_due() const { return consumed_ - granted_ >= kWindow / 4; }
  void consume() { ++consumed_; }

  // For a message that is being posted.
  [[nodiscard]] Grant grant() {
    granted_ = consumed_;
    return Grant(granted_);
  }

 private:
  uint64_t sent_ = 0;
  uint64_t returned_ = 0;
  uint64_t consumed_ = 0;
  uint64_t granted_ = 0;
};

}  // namespace ucxft::verbs
