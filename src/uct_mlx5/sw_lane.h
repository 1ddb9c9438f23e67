#pragma once

#include <array>
#include <cstdint>

#include "common/replay_ring.h"
#include "uct_mlx5/rc_lane.h"

namespace ucxft::mlx5 {

// `sw` mode: frames and bulk data stay in a replay ring until the peer's software has consumed
// them. Its count of them is at once the grant, the acknowledgement and the token.
class SwLane final : public RcLane {
 public:
  SwLane(Mlx5Rail& rail, const LaneSpec& spec, LaneOwner& owner) : RcLane(rail, spec, owner) {}
  ~SwLane() override { close(); }

  bool send(Bytes header, Bytes payload, bool more) override;
  bool send_bulk(const BulkHeader& header, const std::byte* data, const Registration* registration,
                 Completion& done) override;
  bool get(MutableBytes to, const Registration& registration, RemoteMemory from,
           Completion& done) override;
  [[nodiscard]] ucxft::RxToken rx_token() const override;

 private:
  ucs_status_t purge_held(const ucxft::RxToken& token, const ucxft::PurgeCallback& report) override;
  bool on_acknowledged() override;
  void on_idle() override { ring_.shrink(); }

  // Where in the ring the first `messages` end. Only for counts that the credits leave open.
  uint64_t& end_of(uint64_t messages) { return ends_[messages % ends_.size()]; }

  void report_gets_until(uint64_t position, const ucxft::PurgeCallback& report,
                         ucs_status_t& first_error);
  [[nodiscard]] ucs_status_t own_fault_at(uint64_t position);

  ReplayRing ring_;
  std::array<uint64_t, verbs::Credits::kWindow + 1> ends_{};
};

}  // namespace ucxft::mlx5
