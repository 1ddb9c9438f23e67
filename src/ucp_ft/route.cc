#include "ucp_ft/route.h"

#include <utility>

namespace ucxft::ft {

void Route::set_path(const Path& path, Time now) {
  if (path.ends != path_.ends) {
    slot_.give_up("address changed", now);
    failback_ = Failback(now);
    ever_heard_ = false;
  }
  path_ = path;
}

Time Route::watch(Duration patience, bool has_spare, Time now) {
  const Duration pace = owner_.pace().at(now);
  failback_.set_pace(pace);
  if (slot_.live() && !world_.rail_is_up(path_)) {
    slot_.give_up("carrier lost", now);
  }
  // The last lane is kept, unless its path shows that a new generation would work.
  if (healthy() && detector_.is_hole() && (has_spare || detector_.path_is_live())) {
    suspicion_ = Suspicion::kOpen;
    slot_.give_up(detector_.path_is_live() ? "stalled on a live path" : "silent hole", now);
  }
  const Time deadline = slot_.step(now);
  if (!healthy()) {
    return deadline;
  }
  const LaneProgress progress = slot_.lane()->progress();
  if (progress.busy && round_trip(now) > patience &&
      measurements_.due(now, pace, kSlowestMeasurement)) {
    owner_.ping(*this, now);
  }
  patience = std::max({patience, pace, round_trip_.patience(now)});
  if (const auto id = detector_.sample(progress, patience, now, pace)) {
    ControlMessage question = query(*id);
    question.pinged_at = now.time_since_epoch().count();
    owner_.broadcast(question);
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
                        .pinged_at = query.pinged_at,
                        .arrived = progress.arrived,
                        .received = progress.received};
}

bool Route::is_about_healthy_lane(const ControlMessage& message) const {
  return healthy() && Generation(message.generation) == slot_.generation();
}

void Route::on_answer(const ControlMessage& answer, bool over_own_path, Time now) {
  detector_.on_answer(RequestId(answer.id), answer.arrived, over_own_path, now);
}

bool Route::on_echo(const ControlMessage& echo, Time now) {
  const Time sent{Duration(echo.pinged_at)};
  if (sent <= Time() || sent > now) {
    return false;
  }
  if (echo.type == ControlMessage::Type::kPong) {
    failback_.on_pong(sent, now);
  }
  last_echoed_ = std::max(last_echoed_, sent);
  round_trip_.on_sample(now - sent, now);
  owner_.on_echo(now - sent, now);
  if (suspicion_ == Suspicion::kNone) {
    return false;
  }
  // A packet that set out while the lane stood still was only delayed. Those after it show by how
  // much, up to the first that was sent after the verdict.
  const bool late = sent <= slot_.given_up();
  const bool refutes = suspicion_ == Suspicion::kOpen &&
                       (late ? sent > paused_since() : now - slot_.given_up() <= kFalseAlarmWindow);
  if (refutes || suspicion_ == Suspicion::kRefuted) {
    round_trip_.on_false_alarm(now - sent, now);
    suspicion_ = Suspicion::kRefuted;
  }
  if (!late) {
    suspicion_ = Suspicion::kNone;
  }
  return refutes;
}

std::unique_ptr<Lane> Route::create_lane(Generation generation) {
  return world_.create_lane(path_, generation);
}

void Route::on_healthy(Time now) {
  detector_ = {};
  suspicion_ = Suspicion::kNone;
  measurements_.start(now);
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

void Route::on_down(Duration lifetime, Time now) {
  failback_.on_lane_lost(lifetime, now);
  round_trip_.forget_least();
}

}  // namespace ucxft::ft
