// How a peer ends: by its goodbye or ours, by refusal, or by a failure that we declare.

#include "ucp_ft/failover.h"

namespace ucxft::ft {

using Type = ControlMessage::Type;

void Failover::end(ucs_status_t status, const std::string& cause) {
  if (open()) {
    phase_ = Phase::kWindingDown;
    end_status_ = status;
    end_cause_ = cause;
  }
}

ControlMessage Failover::goodbye() const {
  ControlMessage message{.type = Type::kGoodbye};
  if (end_status_ != UCS_OK) {
    message.flags = ControlMessage::kFailed;
    message.set_cause(end_cause_);
  }
  return message;
}

void Failover::fail(ucs_status_t status, const std::string& cause) {
  if (open()) {
    end(status, cause);
    // Once is enough: whatever the peer sends later is answered with it again.
    broadcast(goodbye());
  }
}

void Failover::say_goodbye(Time now) {
  if (open()) {
    phase_ = Phase::kLeaving;
    end_cause_ = "this worker is leaving";
    goodbyes_.start(now);
  }
}

void Failover::on_closing_message(Route& over, const ControlMessage& message) {
  if (message.type != Type::kGoodbye && message.type != Type::kGoodbyeAck) {
    send(over, goodbye());
    return;
  }
  if (message.type == Type::kGoodbye) {
    send(over, {.type = Type::kGoodbyeAck});
    if (message.has(ControlMessage::kFailed)) {
      end(UCS_ERR_CONNECTION_RESET, "it gave up on us: " + message.cause_text());
    } else {
      end(UCS_OK, "it left");
    }
  }
  if (phase_ == Phase::kLeaving) {
    phase_ = Phase::kWindingDown;
  }
}

Time Failover::step_closing(Time now) {
  bulk_.clear();
  if (phase_ == Phase::kLeaving) {
    if (now - goodbyes_.started() < kGoodbyeTimeout) {
      if (goodbyes_.due(now)) {
        broadcast(goodbye());
      }
      return goodbyes_.next();
    }
    phase_ = Phase::kWindingDown;
  }
  if (phase_ == Phase::kWindingDown) {
    bool done = true;
    for (const auto& route : routes_) {
      done = route->slot().wind_down(now) && done;
    }
    if (!done) {
      return now + kSamplePeriod;
    }
    phase_ = Phase::kGone;
    delegate_.on_peer_gone(end_status_, end_cause_);
  }
  return kNever;
}

}  // namespace ucxft::ft
