// The LANES_ADDR request, its reply and the ACK. The slot's next step sends what they call for.

#include "ucp_ft/lane_slot.h"

namespace ucxft::ft {

using Type = ControlMessage::Type;

ControlMessage LaneSlot::message(Type type, RequestId id) const {
  ControlMessage message{.type = type,
                         .lane = id_,
                         .id = static_cast<uint16_t>(id.value()),
                         .generation = generation_.value()};
  if (live()) {
    message.flags = ControlMessage::kHasAddress;
    message.address = lane_->address();
  } else {
    message.flags = ControlMessage::kHasToken;
    message.token = frozen_token_;
    message.set_cause(cause_);
  }
  return message;
}

LaneSlot::Response LaneSlot::on_message(const ControlMessage& message, Time now) {
  const bool has_token = message.has(ControlMessage::kHasToken);
  if (message.type == Type::kLanesAddr) {
    return has_token ? on_token_request(message, now) : on_offer(message, now);
  }
  if (Generation(message.generation) != generation_) {
    return std::nullopt;
  }
  if (message.type == Type::kAck) {
    if (state_ == State::kPurged && RequestId(message.id) == peer_request_) {
      enter(State::kDown, now);
    }
  } else if (RequestId(message.id) == our_request_) {
    if (has_token) {
      return on_token_reply(message, now);
    }
    on_offer_reply(message);
  }
  return std::nullopt;
}

LaneSlot::Response LaneSlot::on_offer(const ControlMessage& offer, Time now) {
  if (leader_) {
    return std::nullopt;
  }
  const Generation offered(offer.generation);
  // The leader offers only after its own purge, so this stands in for a lost ACK.
  if (offered == generation_ + 1 && (state_ == State::kDown || state_ == State::kPurged)) {
    build(now);
    knows_remote_address_ = true;
    if (lane_) {
      lane_->connect(offer.address);
    }
  }
  if (offered == generation_ && live() && lane_) {
    return message(Type::kLanesAddrReply, RequestId(offer.id));
  }
  return std::nullopt;
}

void LaneSlot::on_offer_reply(const ControlMessage& reply) {
  if (live() && lane_ && !knows_remote_address_) {
    knows_remote_address_ = true;
    lane_->connect(reply.address);
  }
}

LaneSlot::Response LaneSlot::on_token_request(const ControlMessage& request, Time now) {
  const Generation given_up(request.generation);
  if (given_up == generation_ + 1 && (state_ == State::kDown || state_ == State::kPurged)) {
    // The lane failed before its offer got here. Nothing was received on it.
    start_generation(given_up, now);
  }
  if (given_up != generation_) {
    return std::nullopt;
  }
  peer_request_ = RequestId(request.id);
  give_up(kPeersCause + request.cause_text(), now);
  if (state_ == State::kInvalidating || state_ == State::kHeld) {
    peer_token_ = request.token;
  } else {
    return message(Type::kLanesAddrReply, peer_request_);
  }
  return std::nullopt;
}

LaneSlot::Response LaneSlot::on_token_reply(const ControlMessage& reply, Time now) {
  if (state_ == State::kHeld) {
    release_lane(reply.token, now);
  }
  // The peer replies only after purging with our token.
  if (state_ == State::kHeld || state_ == State::kPurged) {
    enter(State::kDown, now);
  }
  return state_ == State::kDown ? Response(message(Type::kAck, our_request_)) : std::nullopt;
}

}  // namespace ucxft::ft
