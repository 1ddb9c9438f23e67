#pragma once

#include "uct_mlx5/rc_lane.h"

namespace ucxft::mlx5 {

// `token` mode: the send queue itself is what is kept for replay, and the card's PSN is the token.
class TokenLane final : public RcLane {
 public:
  TokenLane(Mlx5Rail& rail, const LaneSpec& spec, LaneOwner& owner) : RcLane(rail, spec, owner) {}

  bool send(Bytes header, Bytes payload, bool more) override;
  bool send_bulk(const BulkHeader& header, const std::byte* data, const Registration* registration,
                 Completion& done) override;
  bool get(MutableBytes to, const Registration& registration, RemoteMemory from,
           Completion& done) override;
  bool put(Bytes from, const Registration& registration, RemoteMemory to,
           Completion& done) override;
  bool put_copy(Bytes from, RemoteMemory to) override { return post_copied_put(from, to); }
  bool flush(Completion& done) override { return post_flush(done); }
  [[nodiscard]] ucxft::RxToken rx_token() const override;

 private:
  ucs_status_t purge_held(const ucxft::RxToken& token, const ucxft::PurgeCallback& report) override;
};

}  // namespace ucxft::mlx5
