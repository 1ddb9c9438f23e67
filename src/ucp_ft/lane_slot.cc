// The slot's states. lanes_addr.cc has the messages that drive them.

#include "ucp_ft/lane_slot.h"

#include <utility>

namespace ucxft::ft {

using Type = ControlMessage::Type;

void LaneSlot::enter(State state, Time now) {
  state_ = state;
  retry_.start(now);
  switch (state) {
    case State::kConnecting:
    case State::kHeld:
      our_request_ = delegate_.next_request_id();
      break;
    case State::kHealthy:
      healthy_since_ = now;
      delegate_.on_healthy(now);
      break;
    case State::kInvalidating:
      given_up_ = last_look_ = now;
      watched_for_ = {};
      if (lane_) {
        lane_->invalidate();
      }
      break;
    case State::kPurged:
      break;
    case State::kDown:
      delegate_.on_down(healthy_since_ ? given_up_ - *healthy_since_ : Duration{}, now);
      break;
  }
}

void LaneSlot::start_generation(Generation generation, Time now) {
  generation_ = generation;
  knows_remote_address_ = false;
  healthy_since_.reset();
  peer_token_.reset();
  frozen_token_ = {};
  enter(State::kConnecting, now);
}

void LaneSlot::build(Time now) {
  start_generation(generation_ + 1, now);
  lane_ = delegate_.create_lane(generation_);
}

void LaneSlot::give_up(const std::string& cause, Time now) {
  if (live()) {
    cause_ = cause;
    enter(State::kInvalidating, now);
  }
}

bool LaneSlot::invalidated(Time now) {
  if (lane_ && lane_->state() != Lane::State::kInvalidated) {
    watched_for_ += std::min(now - std::exchange(last_look_, now), kLongestLook);
    if (watched_for_ < kInvalidationTimeout) {
      return false;
    }
    lane_->abandon();
  }
  return true;
}

Time LaneSlot::connect_deadline(Time now) const {
  return retry_.started() + kConnectTimeout + kConnectRoundTrips * delegate_.round_trip(now);
}

void LaneSlot::follow_lane(Time now) {
  if (live()) {
    if (!lane_) {
      give_up("the lane could not be made", now);
    } else if (lane_->state() == Lane::State::kBroken) {
      give_up(lane_->cause(), now);
    } else if (state_ == State::kConnecting && lane_->state() == Lane::State::kConnected) {
      enter(State::kHealthy, now);
    } else if (state_ == State::kConnecting && now >= connect_deadline(now)) {
      give_up("it did not connect", now);
    }
  }
  if (state_ == State::kInvalidating && invalidated(now)) {
    frozen_token_ = lane_ ? lane_->rx_token() : RxToken{};
    enter(State::kHeld, now);
  }
  if (state_ == State::kHeld && peer_token_) {
    release_lane(*peer_token_, now);
    enter(State::kPurged, now);
  }
  if (lane_) {
    lane_state_ = lane_->state();
  }
}

void LaneSlot::release_lane(const RxToken& peer_token, Time now) {
  if (healthy_since_) {
    delegate_.purge(std::move(lane_), peer_token, now);
  }
  lane_.reset();
}

Time LaneSlot::step(Time now) {
  follow_lane(now);
  switch (state_) {
    case State::kDown:
    case State::kHealthy:
      return kNever;
    case State::kInvalidating:
      return now + kSamplePeriod;
    case State::kConnecting:
      if (knows_remote_address_) {
        return connect_deadline(now);
      }
      [[fallthrough]];
    case State::kHeld:
      if (retry_.due(now, delegate_.round_trip(now))) {
        send(Type::kLanesAddr, our_request_);
      }
      break;
    case State::kPurged:
      if (retry_.due(now, delegate_.round_trip(now))) {
        send(Type::kLanesAddrReply, peer_request_);
      }
      break;
  }
  return retry_.next();
}

bool LaneSlot::wind_down(Time now) {
  give_up("the peer is gone", now);
  if (!invalidated(now)) {
    return false;
  }
  lane_.reset();
  state_ = State::kDown;
  return true;
}

const char* to_string(LaneSlot::State state) {
  switch (state) {
    case LaneSlot::State::kDown:
      return "down";
    case LaneSlot::State::kConnecting:
      return "connecting";
    case LaneSlot::State::kHealthy:
      return "connected";
    case LaneSlot::State::kInvalidating:
      return "invalidating";
    case LaneSlot::State::kHeld:
      return "held";
    case LaneSlot::State::kPurged:
      return "purged";
  }
  return "unknown";
}

}  // namespace ucxft::ft
