// An RC lane's messages: posting them, delivering them, and the credits that they carry.

#include "common/replay_ring.h"
#include "uct_mlx5/rail.h"
#include "uct_mlx5/rc_lane.h"

namespace ucxft::mlx5 {

bool RcLane::post_frame(Bytes header, Bytes payload, bool more) {
  if (state_ != State::kConnected || !credits_.available() || !sender_.has_room()) [[unlikely]] {
    return refuse();
  }
  if (header.size() + payload.size() <= Sender::kMaxInline) {
    sender_.post_inline(immediate_for(MessageKind::kFrame), header, payload);
  } else if (Slot* slot = sender_.take_slot({})) {
    sender_.post_copy(*slot, immediate_for(MessageKind::kFrame), header, payload, false);
  } else {
    return refuse();
  }
  credits_.spend();
  after_post(more);
  return true;
}

bool RcLane::post_bulk(const BulkHeader& header, const Registration* registration,
                       const Slot::Use& use) {
  Slot* slot =
      state_ == State::kConnected && credits_.available() ? sender_.take_slot(use) : nullptr;
  if (slot == nullptr) {
    return refuse();
  }
  const Immediate immediate = immediate_for(MessageKind::kBulk);
  if (registration != nullptr) {
    sender_.post_gather(*slot, immediate, bytes_of(header), registration->local_key);
  } else {
    sender_.post_copy(*slot, immediate, bytes_of(header), use.memory, true);
  }
  credits_.spend();
  after_post(false);
  return true;
}

bool RcLane::post_rdma(const Registration& registration, RemoteMemory remote,
                       const Slot::Use& use) {
  Slot* slot = state_ == State::kConnected && use.memory.size() <= kMaxMessageSize
                   ? sender_.take_slot(use)
                   : nullptr;
  if (slot == nullptr) {
    return refuse();
  }
  if (use.kind == ucxft::Operation::Kind::kGet) {
    sender_.post_read(*slot, registration.local_key, remote);
  } else {
    sender_.post_write(*slot, registration.local_key, remote, peer_flush_word_);
  }
  after_post(false);
  return true;
}

bool RcLane::post_copied_put(Bytes from, RemoteMemory to) {
  if (state_ != State::kConnected || !sender_.has_room()) [[unlikely]] {
    return refuse();
  }
  if (from.size() <= Sender::kMaxInline) {
    sender_.post_write_inline(from, to);
  } else if (Slot* slot = sender_.take_slot({})) {
    sender_.post_write_copy(*slot, from, to);
  } else {
    return refuse();
  }
  after_post(false);
  return true;
}

bool RcLane::post_flush(Completion& done) {
  Slot* slot = state_ == State::kConnected
                   ? sender_.take_slot({.kind = ucxft::Operation::Kind::kFlush, .done = &done})
                   : nullptr;
  if (slot == nullptr) {
    return refuse();
  }
  sender_.post_flush(*slot, peer_flush_word_);
  after_post(false);
  return true;
}

Immediate RcLane::immediate_for(MessageKind kind) {
  grant_wanted_ = false;
  unacknowledged_bytes_ = 0;
  return {kind, credits_.grant()};
}

// Room comes back only with a completion, so one must be on its way.
bool RcLane::refuse() {
  if (state_ == State::kConnected) {
    sender_.signal_tail();
    rail_.poll_soon(*this);
  }
  return false;
}

void RcLane::after_post(bool more) {
  sender_.ring_if_due(more);
  rail_.poll_soon(*this);
  if (!busy_) {
    busy_ = true;
    rail_.tick_soon(*this);
    owner_.on_lane_event();
  }
}

void RcLane::note_acknowledgement() {
  const bool awaits_software = on_acknowledged();
  busy_ = awaits_software || sender_.busy() || !credits_.available();
}

// A grant that finds no room is sent at the poll that frees some.
void RcLane::send_pending() {
  if (!working()) {
    return;
  }
  if (grant_wanted_ && sender_.has_room_for_grant()) {
    sender_.post_grant(immediate_for(MessageKind::kGrant));
  }
  sender_.end_burst();
}

void RcLane::on_receive(const Cqe& cqe, const std::byte* buffer) {
  if (cqe.syndrome) [[unlikely]] {
    fail(describe_syndrome(*cqe.syndrome));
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
  ++card_token_.messages;
  ++arrivals_;
}

// Returns what is wrong with the message, if anything.
const char* RcLane::deliver(Immediate immediate, Bytes message) {
  if (!greeted_) [[unlikely]] {
    return immediate.kind() == MessageKind::kHello ? deliver_hello(message)
                                                   : "message before the hello";
  }
  if (state_ == State::kConnecting) [[unlikely]] {
    enter(State::kConnected);  // The leader sends nothing more until it has our answer.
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
      consume(sizeof(RecordHeader) + message.size(), false);
      owner_.on_frame(message);
      return nullptr;
    case MessageKind::kBulk:
      return deliver_bulk(message);
    case MessageKind::kGrant:
      return message.empty() ? nullptr : "grant with a payload";
    default:
      return "message of an unexpected kind";
  }
}

const char* RcLane::deliver_hello(Bytes message) {
  const Hello expected{spec_.local_secret, spec_.generation.value(), spec_.id,
                       static_cast<uint16_t>(spec_.tokens)};
  Hello hello{};
  if (message.size() != mtu_ || !take(message, hello) || hello != expected ||
      !take(message, peer_flush_word_)) {
    return "hello with a wrong secret, lane or mode";
  }
  greeted_ = true;
  if (state_ == State::kConnecting) {
    if (spec_.leader) {
      enter(State::kConnected);
    } else {
      send_hello();
    }
  }
  return nullptr;
}

const char* RcLane::deliver_bulk(Bytes message) {
  BulkHeader header{};
  if (!take(message, header) || header.length != message.size()) {
    return "bulk data of a wrong length";
  }
  consume(0, true);  // Its sender is waiting to reuse the memory.
  if (std::byte* target = owner_.bulk_target(header)) {
    copy_bytes(target, message);
  }
  owner_.on_bulk_placed(header);
  return nullptr;
}

// In `sw` mode a grant is also the acknowledgement that frees the peer's replay ring.
void RcLane::consume(size_t bytes, bool acknowledge_at_once) {
  credits_.consume();
  bool due = credits_.grant_is_due();
  if (!spec_.tokens) {
    unacknowledged_bytes_ += bytes;
    due = due || acknowledge_at_once || unacknowledged_bytes_ >= ReplayRing::kAckInterval;
    rail_.tick_soon(*this);
  }
  if (due) {
    grant_wanted_ = true;
    rail_.poll_soon(*this);
  }
}

}  // namespace ucxft::mlx5
