#pragma once

#include <optional>

#include "ucp_ft/route.h"

namespace ucxft::ft {

// Keeps everything ordered on one lane at a time. The role leaves a failed lane at its purge. It
// leaves a healthy one when the peer's software has received all that was sent there: a card's
// acknowledgement would not mean that the message was polled.
class OrderedRole {
 public:
  // Null while nothing ordered may be sent.
  [[nodiscard]] Route* active() const {
    return holder_ != nullptr && holder_->healthy() && !marker_ ? holder_ : nullptr;
  }

  [[nodiscard]] bool is_held_by(const Route& route) const { return holder_ == &route; }

  // Moves the role towards `best`, which may be null. Returns a query to send over every path.
  [[nodiscard]] std::optional<ControlMessage> update(Route* best, Time now);

  void on_answer(const Route& route, uint64_t received);
  void on_purged(const Route& route);

  [[nodiscard]] Time deadline() const {
    return marker_ && holder_->healthy() ? queries_.next() : kNever;
  }

 private:
  Route* holder_ = nullptr;
  std::optional<uint64_t> marker_;  // the end of what the holder carried
  Retry queries_;
};

}  // namespace ucxft::ft
