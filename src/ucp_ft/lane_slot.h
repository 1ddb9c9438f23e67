#pragma once

#include <memory>
#include <optional>
#include <string>

#include "common/lane.h"
#include "ucp_ft/control_message.h"
#include "ucp_ft/timers.h"

namespace ucxft::ft {

// Starts the cause of a failure that the peer told us of.
inline constexpr const char* kPeersCause = "peer: ";

// One path's lane through its generations: the build, the hold, and the exchange of tokens.
// The leader offers a new generation only when both ends have purged the old one. So a message
// about an older generation is always stale, and one frozen token is all that need be kept.
class LaneSlot {
 public:
  enum class State {
    kDown,        // no lane, and nothing owed to the peer
    kConnecting,  // it carries nothing of ours yet
    kHealthy,
    kInvalidating,  // given up and held; a reply is deferred
    kHeld,          // our token is frozen; we ask for the peer's
    kPurged,        // the lane is gone; we repeat our token until the peer has it
  };

  using Response = std::optional<ControlMessage>;

  class Delegate {
   public:
    virtual void broadcast(const ControlMessage& message) = 0;
    virtual RequestId next_request_id() = 0;
    [[nodiscard]] virtual Duration round_trip(Time now) const = 0;

    // Null if it cannot be made.
    virtual std::unique_ptr<Lane> create_lane(Generation generation) = 0;
    virtual void on_healthy(Time now) = 0;

    // Only for a lane that was healthy. It is destroyed before anything is replayed.
    virtual void purge(std::unique_ptr<Lane> lane, const RxToken& peer_token, Time now) = 0;
    virtual void on_down(Duration lifetime, Time now) = 0;

   protected:
    ~Delegate() = default;
  };

  LaneSlot(LaneId id, bool leader, Delegate& delegate)
      : id_(id), leader_(leader), delegate_(delegate) {}

  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] bool live() const {
    return state_ == State::kConnecting || state_ == State::kHealthy;
  }
  [[nodiscard]] Lane* lane() const { return lane_.get(); }
  [[nodiscard]] Generation generation() const { return generation_; }
  [[nodiscard]] const std::string& cause() const { return cause_; }
  [[nodiscard]] Time given_up() const { return given_up_; }

  // Whether the lane has changed state since the last step.
  [[nodiscard]] bool lane_changed() const { return lane_ && lane_->state() != lane_state_; }

  // The leader starts the next generation, when the slot is down.
  void build(Time now);

  // Does nothing unless the lane is live.
  void give_up(const std::string& cause, Time now);

  // LANES_ADDR, its reply, or ACK. Returns what to send back over its path alone: every path
  // brings a copy, and answering each over all of them would multiply the traffic.
  [[nodiscard]] Response on_message(const ControlMessage& message, Time now);

  // Returns when it must be called again.
  Time step(Time now);

  // The peer is gone. Lets the lane deliver what had arrived, then destroys it. True when done.
  [[nodiscard]] bool wind_down(Time now);

 private:
  void enter(State state, Time now);
  void start_generation(Generation generation, Time now);
  void follow_lane(Time now);
  [[nodiscard]] Time connect_deadline(Time now) const;
  [[nodiscard]] bool invalidated(Time now);
  void release_lane(const RxToken& peer_token, Time now);

  Response on_offer(const ControlMessage& offer, Time now);
  void on_offer_reply(const ControlMessage& reply);
  Response on_token_request(const ControlMessage& request, Time now);
  Response on_token_reply(const ControlMessage& reply, Time now);
  [[nodiscard]] ControlMessage message(ControlMessage::Type type, RequestId id) const;
  void send(ControlMessage::Type type, RequestId id) { delegate_.broadcast(message(type, id)); }

  const LaneId id_;
  const bool leader_;
  Delegate& delegate_;

  State state_ = State::kDown;
  Retry retry_;  // restarts with each state
  Generation generation_;
  std::unique_ptr<Lane> lane_;
  Lane::State lane_state_ = Lane::State::kConnecting;
  bool knows_remote_address_ = false;
  std::optional<Time> healthy_since_;
  Time given_up_;
  Time last_look_;  // at an invalidation
  Duration watched_for_{};
  std::string cause_;

  RxToken frozen_token_{};
  std::optional<RxToken> peer_token_;  // from a request whose reply is deferred
  RequestId our_request_;
  RequestId peer_request_;
};

const char* to_string(LaneSlot::State state);

}  // namespace ucxft::ft
