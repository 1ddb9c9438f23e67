#pragma once

// An RC lane's messages: posting them, delivering them, and the credits that they carry.

#include "common/replay_ring.h"
#include "uct_verbs/rc/rail.h"

namespace ucxft::verbs {

template <typename Driver>
bool RcLane<Driver>::post_frame(Bytes header, Bytes payload, bool more) {
  if (!has_room() || !credits_.available()) [[unlikely]] {
    return refuse();
  }
  if (header.size() + payload.size() > sender_.max_inline()) {
    return post_long_frame(header, payload, more);
  }
  sender_.post_inline(spend_credit(MessageKind::kFrame), header, payload);
  after_post(header.size() + payload.size(), more);
  return true;
}

template <typename Driver>
bool RcLane<Driver>::post_long_frame(Bytes header, Bytes payload, bool more) {
  Slot* slot = sender_.slots().take({});
  if (slot == nullptr) {
    return refuse();
  }
  sender_.post_copy(*slot, spend_credit(MessageKind::kFrame), header, payload, false);
  after_post(header.size() + payload.size(), more);
  return true;
}

template <typename Driver>
bool RcLane<Driver>::post_bulk(const BulkHeader& header, const Registration* registration,
                               const Slot::Use& use) {
  Slot* slot = credits_.available() ? take_slot(use) : nullptr;
  if (slot == nullptr) {
    return refuse();
  }
  const Immediate immediate = spend_credit(MessageKind::kBulk);
  if (registration != nullptr) {
    sender_.post_gather(*slot, immediate, bytes_of(header), registration->local_key);
  } else {
    sender_.post_copy(*slot, immediate, bytes_of(header), use.memory, true);
  }
  after_post(use.memory.size(), false);
  return true;
}

template <typename Driver>
bool RcLane<Driver>::post_get(const Registration& registration, RemoteMemory from,
                              const Slot::Use& use) {
  Slot* slot = take_slot(use);
  if (slot == nullptr) {
    return refuse();
  }
  sender_.post_read(*slot, registration.local_key, from);
  rail_.traffic().received += use.memory.size();
  after_post(0, false);
  return true;
}

template <typename Driver>
Immediate RcLane<Driver>::immediate_for(MessageKind kind, bool starves) {
  grant_wanted_ = false;
  unacknowledged_bytes_ = 0;
  return {kind, credits_.grant(), starves};
}

template <typename Driver>
Immediate RcLane<Driver>::spend_credit(MessageKind kind) {
  const Immediate immediate = immediate_for(kind, credits_.starves());
  credits_.spend();
  return immediate;
}

// Room comes back only with a completion, so one must be on its way.
template <typename Driver>
bool RcLane<Driver>::refuse() {
  if (state_ == State::kConnected) {
    rail_.poll_soon(*this);
    sender_.signal_tail();
  }
  return false;
}

template <typename Driver>
void RcLane<Driver>::after_post(size_t bytes_sent, bool more) {
  rail_.traffic().sent += bytes_sent;
  rail_.poll_soon(*this);  // First, as it may arm the completion queue.
  sender_.ring_if_due(more);
  if (!busy_) {
    become_busy();
  }
}

template <typename Driver>
void RcLane<Driver>::become_busy() {
  busy_ = true;
  rail_.tick_soon(*this);
  owner_.on_lane_event();
}

template <typename Driver>
void RcLane<Driver>::note_acknowledgement() {
  const bool awaits_software = on_acknowledged();
  busy_ = awaits_software || sender_.busy() || !credits_.available();
}

// A grant that finds no room is sent at the poll that frees some.
template <typename Driver>
void RcLane<Driver>::send_pending() {
  if (!working()) {
    return;
  }
  if (grant_wanted_ && sender_.has_room_for_grant()) {
    post_grant();
  }
  sender_.end_burst();
}

template <typename Driver>
void RcLane<Driver>::post_grant() {
  sender_.post_grant(immediate_for(MessageKind::kGrant));
}

template <typename Driver>
void RcLane<Driver>::on_receive(const Cqe& cqe, const std::byte* buffer) {
  if (cqe.status != IBV_WC_SUCCESS) [[unlikely]] {
    poll_send_completions();  // A failed send names the cause better than a flushed receive.
    fail(describe(cqe.status));
    return;
  }
  if (discarding_) [[unlikely]] {
    return;
  }
  if (const char* flaw = deliver(Immediate(cqe.immediate), Bytes(buffer, cqe.length))) {
    // The token stops short of this message, so the peer replays it or learns that it cannot.
    discarding_ = true;
    fail(flaw);
    return;
  }
  ++arrivals_;
}

// Returns what is wrong with the message, if anything.
template <typename Driver>
const char* RcLane<Driver>::deliver(Immediate immediate, Bytes message) {
  if (!greeted_) [[unlikely]] {
    return immediate.kind() == MessageKind::kHello ? deliver_hello(immediate, message)
                                                   : "message before the hello";
  }
  if (credits_.is_news(immediate.grant())) {
    if (!credits_.accept(immediate.grant())) {
      return "grant for messages never sent";
    }
    ++acknowledgements_;
    note_acknowledgement();
  }
  switch (immediate.kind()) {
    case MessageKind::kFrame:
      if (message.empty()) {
        return "empty frame";
      }
      rail_.traffic().received += message.size();
      consume(immediate, sizeof(RecordHeader) + message.size());
      owner_.on_frame(message);
      return nullptr;
    case MessageKind::kBulk:
      return deliver_bulk(immediate, message);
    case MessageKind::kGrant:
      return message.empty() ? nullptr : "grant with a payload";
    default:
      return "message of an unexpected kind";
  }
}

template <typename Driver>
const char* RcLane<Driver>::deliver_hello(Immediate immediate, Bytes message) {
  const Hello expected{spec_.local_secret, spec_.generation.value(), spec_.id,
                       static_cast<uint16_t>(spec_.tokens)};
  Hello hello{};
  if (message.size() != mtu_ || !take(message, hello) || hello != expected ||
      !take(message, peer_flush_word_) || !credits_.accept(immediate.grant())) {
    return "hello with a wrong secret, lane or mode";
  }
  greeted_ = true;
  note_acknowledgement();  // It was busy for lack of credits.
  if (state_ == State::kConnecting && !spec_.leader) {
    send_hello();
  }
  connect_if_proven();
  return nullptr;
}

template <typename Driver>
const char* RcLane<Driver>::deliver_bulk(Immediate immediate, Bytes message) {
  BulkHeader header{};
  if (!take(message, header) || header.length != message.size()) {
    return "bulk data of a wrong length";
  }
  rail_.traffic().received += message.size();
  consume(immediate, ReplayRing::kAckInterval);  // at once: its sender waits to reuse the memory
  if (std::byte* target = owner_.bulk_target(header)) {
    copy_bytes(target, message);
  }
  owner_.on_bulk_placed(header);
  return nullptr;
}

// In `sw` mode a grant is also the acknowledgement that frees the peer's replay ring.
template <typename Driver>
void RcLane<Driver>::consume(Immediate immediate, size_t bytes) {
  credits_.consume();
  bool due = credits_.grant_is_due();
  if (immediate.starves() && working()) [[unlikely]] {
    credits_.set_window(rail_.driver().widen_window(qp_.get(), credits_.window()));
    due = true;
  }
  if (!spec_.tokens) {
    unacknowledged_bytes_ += bytes;
    due = due || unacknowledged_bytes_ >= ReplayRing::kAckInterval;
    rail_.tick_soon(*this);
  }
  if (due) {
    grant_wanted_ = true;
    rail_.poll_soon(*this);
  }
}

}  // namespace ucxft::verbs
