#include "ucp_ft/route.h"

#include <utility>

namespace ucxft::ft {

Time Route::watch(Duration patience, bool has_spare, Time now) {
  if (slot_.live() && !world_.rail_is_up(path_)) {
    slot_.give_up("carrier lost", now);
  }
  // The last lane is kept, unless its path shows that a new generation would work.
  if (healthy() && detector_.is_hole() && (has_spare || detector_.path_is_live())) {
    suspected_ = true;
    slot_.give_up(detector_.path_is_live() ? "stalled on a live path" : "silent hole", now);
  }
  const Time deadline = slot_.step(now);
  if (!healthy()) {
    return deadline;
  }
  if (const auto id = detector_.sample(slot_.lane()->progress(), patience, now)) {
    owner_.broadcast(query(*id));
  }
  return detector_.deadline(now);
}

ControlMessage Route::query(RequestId id) const {
  return {.type = ControlMessage::Type::kQuery,
          .lane = path_.id,
          .id = static_cast<uint16_t>(id.value()),
          .generation = slot_.generation().value()};
}

std::optional<ControlMessage> Route::answer(const ControlMessage& query) const {
  if (!slot_.live() || slot_.lane() == nullptr ||
      Generation(query.generation) != slot_.generation()) {
    return std::nullopt;
  }
  const LaneProgress progress = slot_.lane()->progress();
  return ControlMessage{.type = ControlMessage::Type::kAnswer,
                        .flags = static_cast<uint8_t>(query.flags & ControlMessage::kMarker),
                        .lane = query.lane,
                        .id = query.id,
                        .generation = query.generation,
                        .arrived = progress.arrived,
                        .received = progress.received};
}

bool Route::is_about_healthy_lane(const ControlMessage& message) const {
  return healthy() && Generation(message.generation) == slot_.generation();
}

void Route::on_answer(const ControlMessage& answer, bool over_own_path, Time now) {
  detector_.on_answer(RequestId(answer.id), answer.arrived, over_own_path, now);
}

bool Route::on_pong(const ControlMessage& pong, Time now) {
  failback_.on_pong(Time(Duration(pong.pinged_at)), now);
  return std::exchange(suspected_, false) && now - slot_.given_up() <= kFalseAlarmWindow;
}

std::unique_ptr<Lane> Route::create_lane(Generation generation) {
  return world_.create_lane(path_, generation);
}

void Route::on_healthy(Time now) {
  detector_ = {};
  if (loss_) {
    world_.on_recovery(path_, loss_->cause, now - loss_->when);
    loss_.reset();
  }
}

void Route::purge(std::unique_ptr<Lane> lane, const RxToken& peer_token, Time now) {
  size_t replayed = 0;
  const ucs_status_t status = lane->purge(peer_token, [&](const Operation& operation) {
    ++replayed;
    return world_.replay(path_, operation);
  });
  lane.reset();
  world_.on_purge_end();
  loss_ = {slot_.cause(), slot_.given_up()};
  owner_.on_purged(*this, status, replayed, now);
}

void Route::on_down(Duration lifetime, Time now) { failback_.on_lane_lost(lifetime, now); }

}  // namespace ucxft::ft
