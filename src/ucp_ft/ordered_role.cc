#include "ucp_ft/ordered_role.h"

namespace ucxft::ft {

std::optional<ControlMessage> OrderedRole::update(Route* best, Time now) {
  if (holder_ == nullptr || (holder_ == best && best->healthy())) {
    holder_ = best;
    marker_.reset();
    return std::nullopt;
  }
  if (!holder_->healthy()) {
    return std::nullopt;
  }
  if (!marker_) {
    marker_ = holder_->slot().lane()->progress().sent;
    queries_.start(now);
  }
  if (!queries_.due(now, holder_->round_trip(now))) {
    return std::nullopt;
  }
  ControlMessage query = holder_->query({});
  query.flags = ControlMessage::kMarker;
  return query;
}

void OrderedRole::on_answer(const Route& route, uint64_t received) {
  // Puts are not counted as received, so the card must have acknowledged them too.
  if (marker_ && received >= *marker_ && !route.slot().lane()->progress().busy) {
    on_purged(route);
  }
}

void OrderedRole::on_purged(const Route& route) {
  if (holder_ == &route) {
    holder_ = nullptr;
    marker_.reset();
  }
}

}  // namespace ucxft::ft
