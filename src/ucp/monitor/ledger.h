#pragma once

#include <list>
#include <string>
#include <vector>

#include "common/clock.h"
#include "ucxft/ucxft.h"

namespace ucxft::monitor {

struct Event {
  ucxft_event_type_t type;
  std::string rail;
  std::string peer;
  std::string cause;
  std::string moved_to;
  size_t replayed = 0;
  Duration duration{};
};

// What has happened to a worker's lanes: totals for each rail, and the events that the user's
// callback has yet to hear of.
class Ledger {
 public:
  struct Totals {
    uint64_t failovers = 0;
    uint64_t replayed = 0;
    std::string last_cause;
    std::string last_peer;
    Time last_at;
  };

  explicit Ledger(size_t rails) : totals_(rails) {}

  void record(size_t rail, Event event);
  [[nodiscard]] const Totals& totals(size_t rail) const { return totals_[rail]; }

  void set_callback(ucxft_event_callback_t callback, void* argument);
  [[nodiscard]] bool has_news() const { return !news_.empty(); }
  unsigned tell_user();

 private:
  std::vector<Totals> totals_;
  std::list<Event> news_;
  ucxft_event_callback_t callback_ = nullptr;
  void* argument_ = nullptr;
};

}  // namespace ucxft::monitor
