#include "uct_mlx5/rail.h"

#include <utility>

#include "uct_mlx5/sw_lane.h"
#include "uct_mlx5/token_lane.h"
#include "uct_verbs/host_addresses.h"

namespace ucxft::mlx5 {
namespace {

constexpr unsigned kReceivesPerPoll = 32;

}  // namespace

Mlx5Rail::Mlx5Rail(verbs::Port port, TokenTrial& trial, RailOwner& owner, Poller& poller)
    : owner_(owner),
      monitor_(std::move(port), poller, *this),
      port_(monitor_.port()),
      trial_(trial),
      tokens_(trial.passes(port_)),
      witness_(owner, poller),
      witness_host_(port_.address().has_ip() ? in_addr{} : verbs::likeliest_ipv4()),
      // No answer goes to a datagram's source, as that would take an address handle for a stranger.
      control_(port_, poller, [this](Bytes message) { owner_.on_control(*this, message); }),
      channel_(port_.card(), poller, [this](void* queue) { return on_completion_event(queue); }),
      receive_completions_(channel_, ReceiveQueue::kPosted),
      receive_queue_(port_.card()),
      slots_(port_.card()),
      flush_keys_(verbs::own(ibv_reg_mr(port_.card().domain(), &flush_word_, sizeof(flush_word_),
                                        IBV_ACCESS_REMOTE_READ),
                             "ibv_reg_mr (see ulimit -l)")) {}

RailAddress Mlx5Rail::address() const {
  return verbs::encode({port_.address(), witness_.port(), control_.qpn(), witness_host_});
}

void Mlx5Rail::amend(DeviceInfo& info) const {
  info.tokens = tokens_;
  info.megabits = port_.megabits();
}

void Mlx5Rail::on_port_event(const verbs::Port& before) {
  const bool moved = port_.address() != before.address();
  if (moved) {
    control_.forget_paths();
  }
  const bool gave_tokens = std::exchange(tokens_, trial_.passes(port_));
  if (port_.up() != before.up() || moved || tokens_ != gave_tokens) {
    owner_.on_rail_event(*this);
  }
}

// A card says nothing when a process dies, so its host is asked over IP.
void Mlx5Rail::knock(const RailAddress& to, Bytes message) {
  const std::optional<verbs::ControlAddress> remote = verbs::decode(to);
  if (remote && remote->port.has_ip()) {
    witness_.knock({port_.address().has_ip() ? port_.address().gid : IpAddress{}, "",
                    remote->port.gid, remote->witness_port},
                   message);
  } else if (remote && remote->witness_host.s_addr != 0) {
    witness_.knock({{}, "", mapped(remote->witness_host), remote->witness_port}, message);
  }
}

Reach Mlx5Rail::reach(const RailAddress& remote, bool /*same_host*/) const {
  const std::optional<verbs::ControlAddress> decoded = verbs::decode(remote);
  return decoded ? verbs::reach(port_.address(), decoded->port) : Reach::kNone;
}

std::unique_ptr<Lane> Mlx5Rail::create_lane(const LaneSpec& spec, LaneOwner& owner) {
  if (spec.tokens) {
    return std::make_unique<TokenLane>(*this, spec, owner);
  }
  return std::make_unique<SwLane>(*this, spec, owner);
}

verbs::Handle<ibv_qp> Mlx5Rail::create_queue_pair(const CompletionQueue& send_completions,
                                                  const ibv_qp_cap& capacity) {
  ibv_qp_init_attr_ex attributes{.qp_context = &monitor_.inbox(),
                                 .send_cq = send_completions.get(),
                                 .recv_cq = receive_completions_.get(),
                                 .srq = receive_queue_.get(),
                                 .cap = capacity,
                                 .qp_type = IBV_QPT_RC,
                                 .comp_mask = IBV_QP_INIT_ATTR_PD,
                                 .pd = port_.card().domain()};
  // Otherwise the card puts a small message in its completion instead of its buffer.
  mlx5dv_qp_init_attr options{.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS,
                              .create_flags = MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE};
  return verbs::own(mlx5dv_create_qp(port_.card().context(), &attributes, &options),
                    "mlx5dv_create_qp");
}

void Mlx5Rail::remove(uint32_t qpn) {
  lanes_.erase(qpn);
  last_found_ = {};
  receive_completions_.disown(qpn);
  monitor_.inbox().forget(qpn);
}

RcLane* Mlx5Rail::find_lane(uint32_t qpn) {
  if (qpn != last_found_.first) {
    const auto found = lanes_.find(qpn);
    if (found == lanes_.end()) {
      return nullptr;
    }
    last_found_ = *found;
  }
  return last_found_.second;
}

unsigned Mlx5Rail::poll() {
  unsigned handled = receive(kReceivesPerPoll);
  polled_.for_each([&handled](RcLane& lane) { handled += lane.poll(); });
  return handled;
}

unsigned Mlx5Rail::receive(unsigned limit) {
  for (unsigned handled = 0; handled < limit; ++handled) {
    const std::optional<Cqe> cqe = receive_completions_.pop();
    if (!cqe) {
      return handled;
    }
    if (RcLane* lane = find_lane(cqe->qpn)) {
      lane->on_receive(*cqe, receive_queue_.buffer(cqe->wqe_counter));
    }
    receive_queue_.repost(cqe->wqe_counter);
  }
  return limit;
}

Time Mlx5Rail::tick(Time now) {
  ticked_.for_each([](RcLane& lane) { lane.tick(); });
  return std::min({monitor_.tick(now), witness_.tick(now), ticked_.empty() ? kNever : now});
}

bool Mlx5Rail::arm() {
  armed_ = true;
  receive_completions_.arm();
  bool idle = receive_completions_.empty();
  polled_.for_each([&idle](RcLane& lane) { idle = lane.arm() && idle; });
  return idle;
}

// The event has done its work by waking the Poller. The completions are left for poll().
unsigned Mlx5Rail::on_completion_event(void* queue) {
  static_cast<CompletionQueue*>(queue)->on_event();
  armed_ = false;
  return 0;
}

void Mlx5Rail::on_queue_pair_event(uint32_t qpn, ibv_event_type type) {
  if (RcLane* lane = find_lane(qpn)) {
    lane->on_async_event(type);
  }
}

}  // namespace ucxft::mlx5
