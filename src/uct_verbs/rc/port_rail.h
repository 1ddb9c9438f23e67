#pragma once

#include <cstdint>

#include "common/rail.h"
#include "common/witness.h"
#include "uct_verbs/control_channel.h"
#include "uct_verbs/port_monitor.h"
#include "uct_verbs/rc/message.h"
#include "uct_verbs/rc/slots.h"

namespace ucxft::verbs {

// The part of an RDMA rail that is the same for every driver: its port, its control channel and
// its send buffers.
class PortRail : public Rail, protected PortMonitor::Listener {
 public:
  [[nodiscard]] RailAddress address() const final;
  [[nodiscard]] bool up() const final { return port().up(); }
  [[nodiscard]] Reach reach(const RailAddress& remote, bool same_host) const final;
  void amend(DeviceInfo& info) const override { port().amend(info); }
  void knock(const RailAddress& to, Bytes message) final;
  void send_control(const RailAddress& to, Bytes message, bool full_size) final {
    control_.send(to, message, full_size);
  }
  Time tick(Time now) override;

  // For its lanes.
  [[nodiscard]] const Port& port() const { return monitor_.port(); }
  [[nodiscard]] SlotPool& slots() { return slots_; }
  [[nodiscard]] FlushWord flush_word() const {
    return {reinterpret_cast<uintptr_t>(&flush_word_), flush_keys_->rkey};
  }

  // For a new lane: reads this port's address anew, and returns the remote one.
  // Throws Error if it cannot be reached.
  [[nodiscard]] PortAddress prepare_path(const RailAddress& remote);

 protected:
  // Throws Error.
  PortRail(Port port, RailOwner& owner, Poller& poller);

  [[nodiscard]] EventRouter::Inbox& inbox() { return monitor_.inbox(); }

 private:
  // Called when the port may have changed. Returns whether what amend() says has.
  virtual bool review() { return false; }

  void on_port_event(const Port& before) final;

  RailOwner& owner_;
  PortMonitor monitor_;
  Witness witness_;
  in_addr witness_host_;
  ControlChannel control_;
  SlotPool slots_;
  uint64_t flush_word_ = 0;
  Handle<ibv_mr> flush_keys_;
};

}  // namespace ucxft::verbs
