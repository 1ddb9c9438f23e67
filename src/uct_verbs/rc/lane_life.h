#pragma once

// An RC lane's life: connecting, breaking, invalidation and closing.

#include <array>

#include "common/log.h"
#include "uct_verbs/rc/rail.h"

namespace ucxft::verbs {

template <typename Driver>
RcLane<Driver>::RcLane(RcRail<Driver>& rail, const LaneSpec& spec, LaneOwner& owner)
    : Lane({.eager_limit = size_t{32} << 10,
            .max_bulk = kMaxBulk,
            .max_get = kRdmaPiece,
            .max_put = spec.tokens ? kRdmaPiece : 0,
            .confirms_bulk = !spec.tokens,
            .lone_frames = 2}),
      rail_(rail),
      owner_(owner),
      spec_(spec),
      remote_port_(rail.prepare_path(spec.remote_rail)),
      mtu_(path_mtu(rail.port().address(), remote_port_)),
      send_completions_(rail.channel(), Sender::kDepth),
      qp_(rail.create_queue_pair(send_completions_.get())),
      local_(prepare_rc(qp_.get(), rail.port())),
      sender_(rail.driver(), qp_.get(), local_, mtu_, rail.slots()) {
  credits_.set_window(rail_.driver().open_window(qp_.get()));
  rail_.add(local_.qpn, *this);
}

template <typename Driver>
RcLane<Driver>::~RcLane() {
  close();
}

template <typename Driver>
void RcLane<Driver>::close() {
  if (!qp_) {
    return;
  }
  if (can_receive_ && state_ != State::kInvalidated) {
    change_state(qp_.get(), IBV_QPS_ERR);  // It gives back a half-filled receive buffer.
  }
  state_ = State::kInvalidated;
  qp_.reset();
  rail_.remove(local_.qpn);
  sender_.release_all(UCS_ERR_CANCELED);
}

template <typename Driver>
void RcLane<Driver>::enter(State state) {
  state_ = state;
  owner_.on_lane_event();
}

template <typename Driver>
void RcLane<Driver>::fail(std::string_view cause) {
  if (working()) {
    cause_ = cause;
    sender_.hold();
    enter(State::kBroken);
  }
}

template <typename Driver>
void RcLane<Driver>::connect(const LaneAddress& remote) {
  if (state_ != State::kConnecting) {
    return;
  }
  const std::optional<ibv_ah_attr> path = rail_.port().path_to(remote_port_);
  if (!path) {
    fail("port down");
    return;
  }
  try {
    const RcAddress peer = decode_rc(remote);
    start_receiving(qp_.get(), rail_.port(), local_, peer, *path, mtu_);
    can_receive_ = true;
    start_sending(qp_.get(), rail_.port(), local_, peer);
  } catch (const Error& error) {
    fail(error.what());
    return;
  }
  // The leader connects last. A hello from the follower would be lost, and retried a second later.
  if (spec_.leader) {
    send_hello();
  }
}

template <typename Driver>
void RcLane<Driver>::send_hello() {
  Slot* slot = sender_.slots().take({});
  if (slot == nullptr) {
    fail("no send buffer");
    return;
  }
  const Hello hello{spec_.remote_secret, spec_.generation.value(), spec_.id,
                    static_cast<uint16_t>(spec_.tokens)};
  std::array<std::byte, 4096> rest{};
  copy_bytes(rest.data(), bytes_of(rail_.flush_word()));
  sender_.post_copy(*slot, immediate_for(MessageKind::kHello), bytes_of(hello),
                    Bytes(rest).first(mtu_ - sizeof(hello)), true);
  after_post(mtu_, false);
}

// Data may pass while the cards' acknowledgements are lost, and such a lane would only stall.
template <typename Driver>
void RcLane<Driver>::connect_if_proven() {
  if (state_ == State::kConnecting && greeted_ && hello_acknowledged_) {
    enter(State::kConnected);
  }
}

template <typename Driver>
LaneProgress RcLane<Driver>::progress() const {
  return {busy_, credits_.sent(), credits_.consumed(), acknowledgements_, arrivals_};
}

template <typename Driver>
unsigned RcLane<Driver>::poll() {
  unsigned handled = send_completions_.empty() ? 0 : poll_send_completions();
  send_pending();
  if (const char* refusal = sender_.refusal()) [[unlikely]] {
    fail(refusal);
  }
  if (state_ == State::kInvalidating && sender_.stopped()) {
    finish_invalidation();
    ++handled;
  }
  const bool expects_more =
      working() ? sender_.expects_completion() : state_ == State::kInvalidating;
  if (!expects_more) {
    Link<Polled>::unlink();
  }
  return handled;
}

template <typename Driver>
unsigned RcLane<Driver>::poll_send_completions() {
  if (state_ == State::kInvalidated) {
    return 0;
  }
  unsigned handled = 0;
  const uint64_t acknowledged_before = acknowledgements_;
  while (const std::optional<Cqe> cqe = send_completions_.pop()) {
    ++handled;
    const bool is_known = sender_.on_completion(*cqe);
    if (cqe->status != IBV_WC_SUCCESS) {
      sender_.slots().blame(*cqe);
      fail(describe(cqe->status));
    } else if (is_known) {
      ++acknowledgements_;
    } else {
      fail("completion of an unknown WQE");
    }
  }
  if (acknowledgements_ != acknowledged_before) {
    note_acknowledgement();
    hello_acknowledged_ = true;  // It was posted first.
    connect_if_proven();
  }
  return handled;
}

template <typename Driver>
void RcLane<Driver>::tick() {
  if (working()) {
    grant_wanted_ = grant_wanted_ || (!spec_.tokens && credits_.owed());
    rail_.poll_soon(*this);
    send_pending();
    sender_.signal_tail();
  }
  if (!working() || !(busy_ || grant_wanted_)) {
    Link<Ticked>::unlink();
    on_idle();
  }
}

template <typename Driver>
bool RcLane<Driver>::arm() {
  if (state_ == State::kInvalidated) {
    return true;
  }
  send_pending();
  send_completions_.arm();
  const bool owes_news = working() ? sender_.refusal() != nullptr
                                   : state_ == State::kInvalidating && sender_.stopped();
  return send_completions_.empty() && !owes_news;
}

template <typename Driver>
void RcLane<Driver>::on_async_event(ibv_event_type type) {
  if (type == IBV_EVENT_QP_LAST_WQE_REACHED) {
    sender_.on_last_wqe_reached();
  }
  poll();  // An error completion names the cause better.
  fail(type == IBV_EVENT_QP_LAST_WQE_REACHED ? "queue pair error" : ibv_event_type_str(type));
}

template <typename Driver>
void RcLane<Driver>::invalidate() {
  if (state_ >= State::kInvalidating) {
    return;
  }
  if (!can_receive_) {
    enter(State::kInvalidated);
    return;
  }
  if (!sender_.stop()) {
    UCXFT_INFO("%s cannot stop a queue pair: %s", rail_.port().name().c_str(),
               errno_text().c_str());
  }
  rail_.poll_soon(*this);
  enter(State::kInvalidating);
}

template <typename Driver>
void RcLane<Driver>::finish_invalidation() {
  rail_.drain_receives();
  if (!discarding_) {
    on_drained();
  }
  discarding_ = true;
  enter(State::kInvalidated);
}

template <typename Driver>
void RcLane<Driver>::abandon() {
  invalidate();
  if (state_ != State::kInvalidated) {
    discarding_ = true;
    enter(State::kInvalidated);
  }
}

template <typename Driver>
ucs_status_t RcLane<Driver>::purge(const RxToken& token, const PurgeCallback& report) {
  // Without the peer's hello nothing was posted but ours, and the peer may have no token to give.
  return greeted_ ? purge_held(token, report) : UCS_OK;
}

}  // namespace ucxft::verbs
