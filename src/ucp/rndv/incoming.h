#pragma once

#include "ucp/rndv/transfer.h"

namespace ucxft::rndv {

// The receiver's end. Between contiguous buffers it reads the data where the lanes can, and asks
// for it to be pushed where they cannot; a failover may change which. Any other message is
// streamed in order, since a generic datatype must be unpacked that way.
class Incoming final : public Transfer {
 public:
  Incoming(Peer& peer, Request& request, const Offer& offer);

  // Checks an offer as it arrives. Throws MalformedFrame.
  static Offer parse(Bytes offer);

  // Finishes the request when the message is in its buffer, or at once if it does not fit.
  static void accept(Peer& peer, Request& request, Bytes offer);

  static void on_fragment(Peer& peer, Bytes frame);
  static void on_withdraw(Peer& peer, ExchangeId sender);

  [[nodiscard]] bool expects(const BulkHeader& header) const;
  [[nodiscard]] std::byte* target(const BulkHeader& header) const;
  void on_placed(uint64_t length);

  void on_receipt(ucs_status_t status) override;
  void abandon(ucs_status_t status) override;
  bool run() override;
  void settle() override;

 private:
  bool post(const BulkLane& lane, Range range, Completion& done) override;
  size_t chunk_limit(const BulkLane& lane) override;
  void on_chunk_done(Range range) override { missing_ -= range.length; }

  void start(Bytes keys);
  void copy_from_self();
  void ask(FrameType type, Range range);
  void ask_for_more_stream();

  const Offer offer_;
  std::array<std::optional<uint32_t>, kMaxRails> keys_;
  uint64_t missing_;
  uint64_t pushes_awaited_ = 0;  // in bytes
  uint64_t stream_asked_ = 0;
};

}  // namespace ucxft::rndv
