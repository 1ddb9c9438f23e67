#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/settings.h"
#include "ucp_ft/delegate.h"
#include "ucp_ft/liveness.h"
#include "ucp_ft/ordered_role.h"
#include "ucp_ft/route.h"
#include "ucp_ft/selection.h"

namespace ucxft::ft {

// All the lanes to one peer. Failures, control messages and the time go in; actions come out
// through the delegate. Healthy traffic does not pass through it: the owner reads ordered() and
// bulk() after each step, and uses those lanes directly until the next call.
class Failover final : private Route::Owner {
 public:
  // The worker with the lower id is the `leader`, which leads each build.
  Failover(std::vector<Path> paths, bool leader, const Settings& settings, Delegate& delegate,
           RequestId first_request, Time now);

  // Each of these must be followed by a step.
  void on_message(LaneId path, const ControlMessage& message, Time now);
  void on_refused(LaneId path, Time now);
  void on_proven_refusal(Time now);                   // from a host that is known to be the peer's
  void set_paths(std::vector<Path> paths, Time now);  // after either end's address has changed
  void set_announcing(bool announcing, Time now);     // pings carry our address to the peer
  void break_lane(LaneId lane, const std::string& cause, Time now);
  void fail(ucs_status_t status, const std::string& cause);

  // Tells the peer that we are leaving in good order. It is then gone for us too.
  void say_goodbye(Time now);

  // Returns when it must be called again, if nothing happens before.
  Time step(Time now);

  [[nodiscard]] bool lane_changed() const;
  [[nodiscard]] const Route* ordered() const { return open() ? role_.active() : nullptr; }
  [[nodiscard]] std::span<const Route* const> bulk() const { return bulk_; }
  [[nodiscard]] std::span<const std::unique_ptr<Route>> routes() const { return routes_; }

  // An idle lane looks fine even when its path is dead. Route::last_echoed has the outcome.
  void ping_all(Time now);

  // Also while the ordered stream is leaving it.
  [[nodiscard]] bool holds_order(const Route& route) const { return role_.is_held_by(route); }

  // For a route that has no working lane: it is not just connecting for the first time.
  [[nodiscard]] bool is_overdue(const Route& route, Time now) const {
    return route.was_lost() || now >= first_contact_ends_;
  }

  // No lane holds anything that the peer has not acknowledged.
  [[nodiscard]] bool idle() const;
  [[nodiscard]] bool local_outage() const { return open() && local_outage_; }
  [[nodiscard]] const Liveness& liveness() const { return liveness_; }
  [[nodiscard]] const Pace& pace() const override { return pace_; }
  [[nodiscard]] bool gone() const { return phase_ == Phase::kGone; }

 private:
  enum class Phase { kOpen, kLeaving, kWindingDown, kGone };

  void broadcast(const ControlMessage& message) override;
  void ping(const Route& route, Time now) override;
  void on_echo(Duration delay, Time now) override { pace_.on_echo(delay, now); }
  RequestId next_request_id() override { return ++last_request_; }
  void on_purged(Route& route, ucs_status_t status, size_t replayed, Time now) override;

  [[nodiscard]] bool open() const { return phase_ == Phase::kOpen; }
  Route* find_route(LaneId id, Time now);
  void add_crossed_routes(Time now);
  void send(const Route& route, ControlMessage message);
  void on_lane_message(Route& over, const ControlMessage& message, Time now);

  Time watch_lanes(Time now);
  Time follow_outage(Time now);
  Time rebuild(Time now);
  Time select(Time now);
  Time announce(Time now);
  [[nodiscard]] Route* best_route(Time now) const;
  [[nodiscard]] bool awaits_better_than(const Route& route, Time now) const;
  void choose_bulk_routes(const Route& best, Time now);

  void on_closing_message(Route& over, const ControlMessage& message);
  void end(ucs_status_t status, const std::string& cause);
  [[nodiscard]] ControlMessage goodbye() const;
  Time step_closing(Time now);

  const bool leader_;
  const Time first_contact_ends_;
  Delegate& delegate_;
  std::vector<Path> unused_paths_;  // crossed pairs that have no route yet
  std::vector<std::unique_ptr<Route>> routes_;
  std::vector<const Route*> bulk_;
  RequestId last_request_;

  Pace pace_;
  Patience patience_;
  Selection selection_;
  OrderedRole role_;
  Liveness liveness_;
  std::optional<Retry> announcements_;
  bool outage_ = false;
  bool local_outage_ = false;

  Phase phase_ = Phase::kOpen;
  Retry goodbyes_;
  ucs_status_t end_status_ = UCS_OK;
  std::string end_cause_;
};

}  // namespace ucxft::ft
