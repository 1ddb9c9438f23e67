// An open peer: messages, detection, rebuilds and selection. goodbye.cc has its end.

#include "ucp_ft/failover.h"

#include <algorithm>

namespace ucxft::ft {

using Type = ControlMessage::Type;

namespace {

ControlMessage ping_at(Time now) {
  return {.type = Type::kPing, .pinged_at = now.time_since_epoch().count()};
}

}  // namespace

Failover::Failover(std::vector<Path> paths, bool leader, const Settings& settings,
                   Delegate& delegate, RequestId first_request, Time now)
    : leader_(leader),
      first_contact_ends_(now + kFirstContact),
      delegate_(delegate),
      last_request_(first_request),
      patience_(settings.suspect_after),
      liveness_(settings.failover_timeout, now) {
  set_paths(std::move(paths), now);
}

// A route is never dropped: the peer may still ask for its token.
void Failover::set_paths(std::vector<Path> paths, Time now) {
  if (!open()) {
    return;
  }
  choose_straight_paths(paths);
  for (const auto& route : routes_) {
    Path path = route->path();
    if (const auto found = std::ranges::find(paths, path.id, &Path::id); found != paths.end()) {
      path = *found;
      paths.erase(found);
    } else {
      path.reach = Reach::kNone;
      path.ends = 0;
      path.straight = false;
    }
    route->set_path(path, now);
  }
  unused_paths_ = paths;
  for (const Path& path : paths) {
    if (path.straight) {
      find_route(path.id, now);
    }
  }
}

Route* Failover::find_route(LaneId id, Time now) {
  for (const auto& route : routes_) {
    if (route->path().id == id) {
      return route.get();
    }
  }
  const auto path = std::ranges::find(unused_paths_, id, &Path::id);
  if (path == unused_paths_.end()) {
    return nullptr;
  }
  Route::Owner& owner = *this;
  routes_.push_back(std::make_unique<Route>(*path, leader_, owner, delegate_, now));
  unused_paths_.erase(path);
  return routes_.back().get();
}

void Failover::add_crossed_routes(Time now) {
  while (!unused_paths_.empty()) {
    find_route(unused_paths_.front().id, now);
  }
}

void Failover::send(const Route& route, ControlMessage message) {
  if (local_outage_) {
    message.flags |= ControlMessage::kOutage;
  }
  if (route.path().reach != Reach::kNone && delegate_.rail_is_up(route.path())) {
    delegate_.send_control(route.path(), message);
  }
}

void Failover::ping(const Route& route, Time now) { send(route, ping_at(now)); }

void Failover::ping_all(Time now) { broadcast(ping_at(now)); }

void Failover::broadcast(const ControlMessage& message) {
  for (const auto& route : routes_) {
    if (route->is_wanted() || (outage_ && route->ever_heard())) {
      send(*route, message);
    }
  }
}

void Failover::on_message(LaneId path, const ControlMessage& message, Time now) {
  Route* over = find_route(path, now);
  if (over == nullptr) {
    return;
  }
  over->on_heard();
  liveness_.on_heard(message.has(ControlMessage::kOutage), now);
  if (message.type != Type::kPing && message.type != Type::kQuery &&
      message.type != Type::kLanesAddr) {
    liveness_.on_answer(now);
  }
  outage_ = liveness_.outage(now);
  if (!open() || message.type == Type::kGoodbye) {
    on_closing_message(*over, message);
  } else if (message.type == Type::kPing) {
    send(*over, {.type = Type::kPong, .pinged_at = message.pinged_at});
  } else {
    const bool echoes = message.type == Type::kPong || message.type == Type::kAnswer;
    if (echoes && over->on_echo(message, now)) {
      patience_.on_false_alarm(now);
    }
    if (message.type != Type::kPong) {
      on_lane_message(*over, message, now);
    }
  }
}

void Failover::on_lane_message(Route& over, const ControlMessage& message, Time now) {
  Route* route = find_route(message.lane, now);
  if (route == nullptr) {
    return;
  }
  switch (message.type) {
    case Type::kLanesAddr:
    case Type::kLanesAddrReply:
    case Type::kAck:
      if (const auto response = route->slot().on_message(message, now)) {
        send(over, *response);
      }
      break;
    case Type::kQuery:
      if (const auto answer = route->answer(message)) {
        send(over, *answer);
      } else if (route == &over && !message.has(ControlMessage::kMarker)) {
        // Too late for the lane, but the asker learns that its path was only slow.
        send(over, {.type = Type::kPong, .pinged_at = message.pinged_at});
      }
      break;
    case Type::kAnswer:
      liveness_.on_question_settled();
      if (route->is_about_healthy_lane(message)) {
        role_.on_answer(*route, message.received);
        if (!message.has(ControlMessage::kMarker)) {
          route->on_answer(message, route == &over, now);
        }
      }
      break;
    default:
      break;
  }
}

void Failover::on_refused(LaneId path, Time now) {
  // A path that never worked may lead to some other host, whose refusal says nothing of the peer.
  const Route* route = find_route(path, now);
  if (route != nullptr && (liveness_.ever_heard() ? route->ever_heard() : route->path().straight)) {
    on_proven_refusal(now);
  }
}

void Failover::on_proven_refusal(Time now) {
  liveness_.on_refused(now);
  if (phase_ == Phase::kLeaving) {
    phase_ = Phase::kWindingDown;
  }
}

void Failover::set_announcing(bool announcing, Time now) {
  if (!announcing) {
    announcements_.reset();
  } else if (!announcements_) {
    announcements_.emplace().start(now);
  }
}

Time Failover::announce(Time now) {
  if (announcements_ && announcements_->due(now)) {
    ping_all(now);
  }
  return announcements_ ? announcements_->next() : kNever;
}

void Failover::break_lane(LaneId lane, const std::string& cause, Time now) {
  if (Route* route = find_route(lane, now); route != nullptr && open()) {
    route->slot().give_up(cause, now);
  }
}

Time Failover::step(Time now) {
  Time deadline = kNever;
  for (const auto stage : {&Failover::watch_lanes, &Failover::follow_outage, &Failover::rebuild,
                           &Failover::select, &Failover::announce}) {
    if (open()) {
      deadline = std::min(deadline, (this->*stage)(now));
    }
  }
  return open() ? deadline : step_closing(now);
}

Time Failover::watch_lanes(Time now) {
  Time deadline = kNever;
  for (const auto& route : routes_) {
    const bool has_spare = std::ranges::any_of(
        routes_, [&](const auto& other) { return other != route && other->healthy(); });
    deadline = std::min(deadline, route->watch(patience_.at(now), has_spare, now));
  }
  return deadline;
}

Time Failover::follow_outage(Time now) {
  bool any_lane_works = false;
  bool waiting = role_.deadline() != kNever;
  for (const auto& route : routes_) {
    any_lane_works = any_lane_works || (route->healthy() && !route->stalled(now));
    waiting = waiting || route->awaits_answer();
  }
  liveness_.on_waiting(waiting, now);
  // An idle lane looks fine even when its path is dead. The silence beside it tells.
  switch (liveness_.update(any_lane_works && !liveness_.silent(now), now)) {
    case Liveness::Verdict::kWait:
      break;
    case Liveness::Verdict::kLog:
      delegate_.on_long_outage(liveness_.outage_length(now));
      break;
    case Liveness::Verdict::kRefused:
      end(UCS_ERR_CONNECTION_RESET, "its host says that nothing listens at its address");
      break;
    case Liveness::Verdict::kTimedOut:
      fail(UCS_ERR_ENDPOINT_TIMEOUT, "no path within UCX_FAILOVER_TIMEOUT");
      break;
  }
  local_outage_ = liveness_.local_outage(now);
  outage_ = liveness_.outage(now);
  if (outage_) {
    add_crossed_routes(now);
  }
  return liveness_.deadline(now);
}

Time Failover::rebuild(Time now) {
  Time deadline = kNever;
  for (const auto& route : routes_) {
    if (!route->down() || route->path().reach == Reach::kNone ||
        !(route->path().straight || outage_)) {
      continue;
    }
    // One crossed lane ends an outage.
    const bool wanted =
        route->path().straight || std::ranges::none_of(routes_, [](const auto& other) {
          return other->slot().state() == LaneSlot::State::kConnecting;
        });
    if (leader_ && wanted && route->failback().proven(outage_, now)) {
      route->slot().build(now);
      deadline = std::min(deadline, route->slot().step(now));
      continue;
    }
    // The follower pings too: that introduces it, and refreshes both hosts' neighbour tables.
    if (route->failback().ping_due(now)) {
      ping(*route, now);
    }
    deadline = std::min(deadline, route->failback().deadline(now));
  }
  return deadline;
}

Route* Failover::best_route(Time now) const {
  Route* best = nullptr;
  for (const auto& route : routes_) {
    // A stalled lane that has the role keeps it: leaving would need an answer from that lane.
    const auto candidate = [&](const Route& r) {
      return Selection::Candidate{&r.path(), r.stalled(now) && &r != role_.active()};
    };
    if (route->healthy() &&
        (best == nullptr || selection_.better(candidate(*route), candidate(*best), now))) {
      best = route.get();
    }
  }
  return best;
}

// A backup that happens to connect first must not get the first traffic.
bool Failover::awaits_better_than(const Route& route, Time now) const {
  return std::ranges::any_of(routes_, [&](const auto& other) {
    return other->path().duty < route.path().duty && !other->healthy() &&
           !is_overdue(*other, now) && delegate_.rail_is_up(other->path());
  });
}

void Failover::choose_bulk_routes(const Route& best, Time now) {
  const auto may_help = [&](const auto& route) {
    return route->healthy() && Selection::is_beside(route->path(), best.path());
  };
  for (const auto& route : routes_) {
    const auto outruns = [&](const auto& other) {
      return may_help(other) && !other->stalled(now) &&
             Selection::is_far_slower(route->path(), other->path());
    };
    if (may_help(route) && std::ranges::none_of(routes_, outruns)) {
      bulk_.push_back(route.get());
    }
  }
}

Time Failover::select(Time now) {
  Route* best = best_route(now);
  const bool waits = best != nullptr && awaits_better_than(*best, now);
  best = waits ? nullptr : best;
  if (const auto query = role_.update(best, now)) {
    broadcast(*query);
  }
  bulk_.clear();
  if (best != nullptr) {
    choose_bulk_routes(*best, now);
  }
  return std::min(
      {role_.deadline(), selection_.deadline(now), waits ? first_contact_ends_ : kNever});
}

void Failover::on_purged(Route& route, ucs_status_t status, size_t replayed, Time now) {
  if (status != UCS_OK) {
    // A gap in an ordered stream is not repairable.
    fail(status, "delivery on a failed lane could not be decided");
    return;
  }
  liveness_.on_question_settled();
  role_.on_purged(route);
  selection_.on_failure(route.path(), now);
  const Route* best = best_route(now);
  delegate_.on_failover({route.path(), route.slot().cause(), replayed, now - route.paused_since(),
                         best != nullptr ? &best->path() : nullptr});
}

bool Failover::lane_changed() const {
  return std::ranges::any_of(routes_,
                             [](const auto& route) { return route->slot().lane_changed(); });
}

bool Failover::idle() const {
  return std::ranges::none_of(routes_, [](const auto& route) {
    const Lane* lane = route->slot().lane();
    return lane != nullptr && lane->progress().busy;
  });
}

}  // namespace ucxft::ft
