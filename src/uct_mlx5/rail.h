#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>

#include "common/list.h"
#include "common/rail.h"
#include "common/witness.h"
#include "uct_mlx5/completion_queue.h"
#include "uct_mlx5/rc_lane.h"
#include "uct_mlx5/receive_queue.h"
#include "uct_mlx5/slot_pool.h"
#include "uct_mlx5/token_trial.h"
#include "uct_verbs/control_channel.h"
#include "uct_verbs/port_monitor.h"

namespace ucxft::mlx5 {

// What one worker's lanes on a port share: the receive side, send buffers and the control channel.
class Mlx5Rail final : public Rail, verbs::PortMonitor::Listener {
 public:
  // Throws Error.
  Mlx5Rail(verbs::Port port, TokenTrial& trial, RailOwner& owner, Poller& poller);

  [[nodiscard]] RailAddress address() const override;
  [[nodiscard]] bool up() const override { return port_.up(); }
  [[nodiscard]] Reach reach(const RailAddress& remote, bool same_host) const override;
  void amend(DeviceInfo& info) const override;
  void knock(const RailAddress& to, Bytes message) override;
  void send_control(const RailAddress& to, Bytes message, bool full_size) override {
    control_.send(to, message, full_size);
  }
  [[nodiscard]] std::unique_ptr<Lane> create_lane(const LaneSpec& spec, LaneOwner& owner) override;
  unsigned poll() override;
  Time tick(Time now) override;
  [[nodiscard]] bool arm() override;

  // For its lanes.
  [[nodiscard]] const verbs::Port& port() const { return port_; }
  [[nodiscard]] const verbs::CompletionChannel& channel() const { return channel_; }
  [[nodiscard]] SlotPool& slots() { return slots_; }
  [[nodiscard]] FlushWord flush_word() const {
    return {reinterpret_cast<uintptr_t>(&flush_word_), flush_keys_->rkey};
  }
  [[nodiscard]] verbs::Handle<ibv_qp> create_queue_pair(const CompletionQueue& send_completions,
                                                        const ibv_qp_cap& capacity);
  void add(uint32_t qpn, RcLane& lane) { lanes_.emplace(qpn, &lane); }

  // Once its queue pair is destroyed: nothing of it reaches a later lane that gets its number.
  void remove(uint32_t qpn);

  // A lane stays in these lists until it takes itself out.
  void poll_soon(RcLane& lane) {
    polled_.push_back(lane);
    if (armed_) [[unlikely]] {
      lane.arm_send_completions();
    }
  }
  void tick_soon(RcLane& lane) { ticked_.push_back(lane); }

  // Delivers every message that the card has completed by now.
  void drain_receives() { receive(ReceiveQueue::kPosted); }

 private:
  void on_port_event(const verbs::Port& before) override;
  void on_queue_pair_event(uint32_t qpn, ibv_event_type type) override;
  unsigned on_completion_event(void* queue);
  unsigned receive(unsigned limit);
  [[nodiscard]] RcLane* find_lane(uint32_t qpn);

  RailOwner& owner_;
  verbs::PortMonitor monitor_;
  const verbs::Port& port_;
  TokenTrial& trial_;
  bool tokens_;
  Witness witness_;
  in_addr witness_host_;
  verbs::ControlChannel control_;
  verbs::CompletionChannel channel_;
  CompletionQueue receive_completions_;  // one entry for each posted buffer, so it cannot overflow
  ReceiveQueue receive_queue_;
  SlotPool slots_;
  uint64_t flush_word_ = 0;
  verbs::Handle<ibv_mr> flush_keys_;

  std::unordered_map<uint32_t, RcLane*> lanes_;
  std::pair<uint32_t, RcLane*> last_found_{};
  List<RcLane, Polled> polled_;
  List<RcLane, Ticked> ticked_;
  bool armed_ = false;  // somebody may be asleep on the Poller
};

}  // namespace ucxft::mlx5
