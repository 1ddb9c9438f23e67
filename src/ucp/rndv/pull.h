#pragma once

#include "ucp/rndv/rail_keys.h"
#include "ucp/rndv/transfer.h"

namespace ucxft::rndv {

// Fills a contiguous buffer from a peer's. It reads the data where the lanes can, and asks for it
// to be pushed where they cannot; a failover may change which.
class Pull : public Transfer {
 public:
  [[nodiscard]] bool expects(const BulkHeader& header) const {
    return header.length <= pushes_awaited_ && header.offset <= length_ - header.length;
  }
  [[nodiscard]] std::byte* target(const BulkHeader& header) const {
    return outcome_ ? nullptr : data_ + header.offset;
  }
  void on_placed(uint64_t length);

  bool run() override;

 protected:
  // A rendezvous may be read again after any failure. In `sw` mode a get is a message, and counted.
  enum class Reads { kWherePossible, kOnlyWithTokens };

  Pull(Peer& peer, Request& request, MutableBytes to, uint64_t address, const RailKeys& keys,
       Reads reads)
      : Transfer(peer, &request, to, true),
        address_(address),
        missing_(to.size()),
        keys_(keys),
        reads_(reads) {}

  virtual void ask_for_push(Range range) = 0;

  [[nodiscard]] bool finished() const { return (missing_ == 0 || outcome_) && !in_flight(); }

  const uint64_t address_;
  uint64_t missing_;

 private:
  bool post(const LaneInUse& lane, Range range, Completion& done) override;
  size_t chunk_limit(const LaneInUse& lane) override;
  void on_chunk_done(Range range) override { missing_ -= range.length; }

  const RailKeys keys_;
  const Reads reads_;
  uint64_t pushes_awaited_ = 0;  // in bytes
};

}  // namespace ucxft::rndv
