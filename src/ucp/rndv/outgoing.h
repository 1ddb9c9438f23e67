#pragma once

#include "ucp/rndv/transfer.h"

namespace ucxft::rndv {

// The sender's end. It offers the message, serves what the receiver asks for, and ends with the
// receiver's receipt.
class Outgoing final : public Transfer {
 public:
  Outgoing(Peer& peer, Request& request);

  // Sends `header` followed by an offer of the request's buffer.
  static void offer(Peer& peer, Request& request, Bytes header);

  static void on_range(Peer& peer, const RangeHeader& header);

  [[nodiscard]] bool offers(Bytes part) const;

  [[nodiscard]] bool exposes_buffer() const override { return in_flight() || gave_keys_; }
  void on_receipt(ucs_status_t status) override;
  void abandon(ucs_status_t status) override;
  void on_peer_gone(ucs_status_t status) override;
  bool run() override;
  void settle() override;

 private:
  bool post(const LaneInUse& lane, Range range, Completion& done) override;
  size_t chunk_limit(const LaneInUse& lane) override { return lane.channel->traits().max_bulk; }
  bool stream();

  const bool contiguous_;
  ExchangeId receiver_ = 0;
  uint64_t stream_until_ = 0;
  bool gave_keys_ = false;
  bool has_receipt_ = false;
};

}  // namespace ucxft::rndv
