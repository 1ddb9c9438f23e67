#pragma once

#include <optional>
#include <string>

#include "ucp_ft/delegate.h"
#include "ucp_ft/failback.h"
#include "ucp_ft/hole_detector.h"
#include "ucp_ft/lane_slot.h"
#include "ucp_ft/pace.h"
#include "ucp_ft/round_trip.h"

namespace ucxft::ft {

// One path to a peer, with its lane and what watches over both.
class Route final : private LaneSlot::Delegate {
 public:
  // What routes to one peer have in common.
  class Owner {
   public:
    virtual void broadcast(const ControlMessage& message) = 0;
    virtual void ping(const Route& route, Time now) = 0;
    virtual void on_echo(Duration delay, Time now) = 0;
    [[nodiscard]] virtual const Pace& pace() const = 0;
    virtual RequestId next_request_id() = 0;
    virtual void on_purged(Route& route, ucs_status_t status, size_t replayed, Time now) = 0;

   protected:
    ~Owner() = default;
  };

  Route(const Path& path, bool leader, Owner& owner, ft::Delegate& world, Time now)
      : path_(path), owner_(owner), world_(world), slot_(path.id, leader, *this), failback_(now) {}

  [[nodiscard]] const Path& path() const { return path_; }

  // The same pair of rails, as their addresses are now. Its reach is kNone if they no longer meet.
  void set_path(const Path& path, Time now);

  [[nodiscard]] LaneSlot& slot() { return slot_; }
  [[nodiscard]] const LaneSlot& slot() const { return slot_; }
  [[nodiscard]] Failback& failback() { return failback_; }
  [[nodiscard]] bool healthy() const { return slot_.state() == LaneSlot::State::kHealthy; }
  [[nodiscard]] bool down() const { return slot_.state() == LaneSlot::State::kDown; }

  // A crossed path with no lane is only a possibility.
  [[nodiscard]] bool is_wanted() const { return path_.straight || !down(); }
  [[nodiscard]] bool stalled(Time now) const { return detector_.stalled(now); }

  [[nodiscard]] bool awaits_answer() const {
    return slot_.state() == LaneSlot::State::kHeld || (healthy() && detector_.asking());
  }

  // When its traffic last moved, for a lane that was given up.
  [[nodiscard]] Time paused_since() const {
    return detector_.still_since().value_or(slot_.given_up());
  }

  // The path's own, or longer while either end is overloaded.
  [[nodiscard]] Duration round_trip(Time now) const override {
    return std::max(round_trip_.least(), owner_.pace().at(now));
  }

  // It had a lane, and has none that works again yet.
  [[nodiscard]] bool was_lost() const { return loss_.has_value(); }

  [[nodiscard]] bool ever_heard() const { return ever_heard_; }
  void on_heard() { ever_heard_ = true; }

  // When we sent the latest ping or query that was answered over this path.
  [[nodiscard]] Time last_echoed() const { return last_echoed_; }

  // Looks for hard signs and silent holes. `has_spare` says that another lane is connected.
  // Returns when it must be called again.
  Time watch(Duration patience, bool has_spare, Time now);

  [[nodiscard]] ControlMessage query(RequestId id) const;

  // Nothing if the query is about another generation.
  [[nodiscard]] std::optional<ControlMessage> answer(const ControlMessage& query) const;
  [[nodiscard]] bool is_about_healthy_lane(const ControlMessage& message) const;
  void on_answer(const ControlMessage& answer, bool over_own_path, Time now);

  // A pong, or the answer to a query about any lane, has come over this path. True if it shows that
  // our last suspicion was a false alarm.
  [[nodiscard]] bool on_echo(const ControlMessage& echo, Time now);

 private:
  void broadcast(const ControlMessage& message) override { owner_.broadcast(message); }
  RequestId next_request_id() override { return owner_.next_request_id(); }
  std::unique_ptr<Lane> create_lane(Generation generation) override;
  void on_healthy(Time now) override;
  void purge(std::unique_ptr<Lane> lane, const RxToken& peer_token, Time now) override;
  void on_down(Duration lifetime, Time now) override;

  struct Loss {
    std::string cause;
    Time when;
  };

  Path path_;
  Owner& owner_;
  ft::Delegate& world_;
  LaneSlot slot_;
  HoleDetector detector_;
  Failback failback_;
  RoundTrip round_trip_;
  Retry measurements_;
  bool ever_heard_ = false;
  Time last_echoed_;
  enum class Suspicion { kNone, kOpen, kRefuted } suspicion_ = Suspicion::kNone;  // of a hole
  std::optional<Loss> loss_;  // not yet recovered from
};

}  // namespace ucxft::ft
