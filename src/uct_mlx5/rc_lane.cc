// An RC lane's life: connecting, breaking, invalidation and closing.

#include "uct_mlx5/rc_lane.h"

#include <array>

#include "common/log.h"
#include "uct_mlx5/rail.h"

namespace ucxft::mlx5 {
namespace {

constexpr size_t kMaxRdma = size_t{128} << 10;

ChannelTraits traits_for(const LaneSpec& spec) {
  return {.eager_limit = size_t{32} << 10,
          .max_bulk = kMaxBulk,
          .max_get = kMaxRdma,
          .max_put = spec.tokens ? kMaxRdma : 0,
          .confirms_bulk = !spec.tokens};
}

verbs::PortAddress reachable_port(const Mlx5Rail& rail, const RailAddress& remote) {
  if (rail.reach(remote, false) == Reach::kNone) {
    throw Error(UCS_ERR_UNREACHABLE,
                rail.port().name() + ": the remote rail is on another fabric, or malformed");
  }
  return verbs::decode(remote)->port;
}

}  // namespace

RcLane::RcLane(Mlx5Rail& rail, const LaneSpec& spec, LaneOwner& owner)
    : Lane(traits_for(spec)),
      rail_(rail),
      owner_(owner),
      spec_(spec),
      remote_port_(reachable_port(rail, spec.remote_rail)),
      mtu_(verbs::path_mtu(rail.port().address(), remote_port_)),
      send_completions_(rail.channel(), Sender::kMaxBlocks),
      qp_(rail.create_queue_pair(send_completions_, Sender::kCapacity)),
      local_(verbs::prepare_rc(qp_.get(), rail.port())),
      sender_(qp_.get(), PathMtu(mtu_), Psn(local_.first_psn), rail.slots()),
      invalidation_(qp_.get(), sender_.queue()) {
  rail_.add(local_.qpn, *this);
}

RcLane::~RcLane() { close(); }

void RcLane::close() {
  if (!qp_) {
    return;
  }
  if (can_receive_ && state_ != State::kInvalidated) {
    verbs::change_state(qp_.get(), IBV_QPS_ERR);  // It gives back a half-filled receive buffer.
  }
  state_ = State::kInvalidated;
  qp_.reset();
  rail_.remove(local_.qpn);
  sender_.release_all(UCS_ERR_CANCELED);
}

void RcLane::enter(State state) {
  state_ = state;
  owner_.on_lane_event();
}

void RcLane::fail(const std::string& cause) {
  if (working()) {
    cause_ = cause;
    sender_.queue().hold();
    enter(State::kBroken);
  }
}

void RcLane::connect(const LaneAddress& remote) {
  if (state_ != State::kConnecting) {
    return;
  }
  const std::optional<ibv_ah_attr> path = rail_.port().path_to(remote_port_);
  if (!path) {
    fail("port down");
    return;
  }
  try {
    const verbs::RcAddress peer = verbs::decode_rc(remote);
    verbs::start_receiving(qp_.get(), local_, peer, *path, mtu_);
    can_receive_ = true;
    verbs::start_sending(qp_.get(), local_, peer);
  } catch (const Error& error) {
    fail(error.what());
    return;
  }
  // The leader connects last. A hello from the follower would be lost, and retried a second later.
  if (spec_.leader) {
    send_hello();
  }
}

void RcLane::send_hello() {
  Slot* slot = sender_.take_slot({});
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
  after_post(false);
}

LaneProgress RcLane::progress() const {
  return {busy_, credits_.sent(), credits_.consumed(), acknowledgements_, arrivals_};
}

unsigned RcLane::poll() {
  unsigned handled = poll_send_completions();
  send_pending();
  if (state_ == State::kInvalidating && invalidation_.poll() == UCS_OK) {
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

unsigned RcLane::poll_send_completions() {
  if (state_ == State::kInvalidated) {
    return 0;
  }
  unsigned handled = 0;
  const uint64_t acknowledged_before = acknowledgements_;
  while (const std::optional<Cqe> cqe = send_completions_.pop()) {
    ++handled;
    const WqeIndex wqe(cqe->wqe_counter);
    invalidation_.on_send_completion(wqe);
    if (cqe->syndrome) {
      sender_.blame(wqe, *cqe->syndrome);
      fail(describe_syndrome(*cqe->syndrome));
    } else if (sender_.retire(wqe)) {
      ++acknowledgements_;
    } else {
      fail("completion of an unknown WQE");
    }
  }
  if (acknowledgements_ != acknowledged_before) {
    note_acknowledgement();
    // The follower's answer to the leader's hello has been acknowledged.
    if (state_ == State::kConnecting && greeted_) {
      enter(State::kConnected);
    }
  }
  return handled;
}

void RcLane::tick() {
  if (working()) {
    grant_wanted_ = grant_wanted_ || (!spec_.tokens && credits_.owed());
    send_pending();
    sender_.signal_tail();
    rail_.poll_soon(*this);
  }
  if (!working() || !(busy_ || grant_wanted_)) {
    Link<Ticked>::unlink();
    on_idle();
  }
}

bool RcLane::arm() {
  if (state_ == State::kInvalidated) {
    return true;
  }
  send_pending();
  send_completions_.arm();
  return send_completions_.empty();
}

void RcLane::on_async_event(ibv_event_type type) {
  if (type == IBV_EVENT_QP_LAST_WQE_REACHED) {
    invalidation_.on_last_wqe_reached();
  }
  poll();  // An error completion names the cause better.
  fail(type == IBV_EVENT_QP_LAST_WQE_REACHED ? "queue pair error" : ibv_event_type_str(type));
}

void RcLane::invalidate() {
  if (state_ >= State::kInvalidating) {
    return;
  }
  if (!can_receive_) {
    enter(State::kInvalidated);
    return;
  }
  if (invalidation_.start() != UCS_OK) {
    UCXFT_INFO("%s cannot stop a queue pair: %s", rail_.port().name().c_str(),
               errno_text().c_str());
  }
  rail_.poll_soon(*this);
  enter(State::kInvalidating);
}

void RcLane::finish_invalidation() {
  rail_.drain_receives();
  if (spec_.tokens && !discarding_) {
    card_token_ = invalidation_.read_token(card_token_.messages);
  }
  discarding_ = true;
  enter(State::kInvalidated);
}

void RcLane::abandon() {
  invalidate();
  if (state_ != State::kInvalidated) {
    discarding_ = true;
    enter(State::kInvalidated);
  }
}

ucs_status_t RcLane::purge(const ucxft::RxToken& token, const ucxft::PurgeCallback& report) {
  // Without the peer's hello nothing was posted but ours, and the peer may have no token to give.
  return greeted_ ? purge_held(token, report) : UCS_OK;
}

ucs_status_t RcLane::hand_over(const ucxft::Operation& operation, ucs_status_t own_fault,
                               const ucxft::PurgeCallback& report, ucs_status_t& first_error) {
  if (own_fault != UCS_OK) {
    return own_fault;
  }
  const ucs_status_t status = report(operation);
  first_error = first_error == UCS_OK ? status : first_error;
  return status;
}

}  // namespace ucxft::mlx5
