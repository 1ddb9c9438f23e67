#include "ucp/monitor/ledger.h"

namespace ucxft::monitor {
namespace {

// A link may flap for hours while the owner computes.
constexpr size_t kMostNews = 4096;

}  // namespace

void Ledger::record(size_t rail, Event event) {
  if (event.type == UCXFT_EVENT_FAILOVER) {
    Totals& totals = totals_[rail];
    totals = {totals.failovers + 1, totals.replayed + event.replayed, event.cause, event.peer,
              Clock::now()};
  }
  if (callback_ != nullptr) {
    news_.push_back(std::move(event));
  }
  if (news_.size() > kMostNews) {
    news_.pop_front();
  }
}

void Ledger::set_callback(ucxft_event_callback_t callback, void* argument) {
  callback_ = callback;
  argument_ = argument;
  if (callback == nullptr) {
    news_.clear();
  }
}

unsigned Ledger::tell_user() {
  unsigned told = 0;
  for (; has_news(); ++told) {
    const Event event = std::move(news_.front());
    news_.pop_front();
    const ucxft_event_t view{.type = event.type,
                             .rail = event.rail.c_str(),
                             .peer = event.peer.c_str(),
                             .cause = event.cause.c_str(),
                             .moved_to = event.moved_to.c_str(),
                             .replayed = event.replayed,
                             .seconds = std::chrono::duration<double>(event.duration).count()};
    callback_(argument_, &view);
  }
  return told;
}

}  // namespace ucxft::monitor
