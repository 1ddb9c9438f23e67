#pragma once

#include "common/list.h"
#include "ucp/peer.h"

namespace ucxft {

// Bounds the memory that a worker spends on messages that nobody has asked for yet. Past the
// limit each sender is told to use rendezvous, which leaves the data with the sender.
class Budget {
 public:
  explicit Budget(size_t limit) : limit_(limit) {}

  [[nodiscard]] size_t used() const { return used_; }

  void charge(Peer& sender, size_t bytes) {
    used_ += bytes;
    if (used_ > limit_ && !sender.Link<Throttled>::linked()) [[unlikely]] {
      throttled_.push_back(sender);
      sender.send(bytes_of(FrameType::kThrottle));
    }
  }

  void refund(size_t bytes) {
    used_ -= bytes;
    while (!throttled_.empty() && used_ <= limit_ / 2) {
      throttled_.pop_front()->send(bytes_of(FrameType::kResume));
    }
  }

 private:
  size_t limit_;
  size_t used_ = 0;
  List<Peer, Throttled> throttled_;
};

}  // namespace ucxft
