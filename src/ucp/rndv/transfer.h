#pragma once

#include <array>
#include <list>
#include <memory>
#include <optional>

#include "common/lane.h"
#include "ucp/address.h"
#include "ucp/exchange.h"
#include "ucp/peer.h"
#include "ucp/rndv/outflow.h"

namespace ucxft::rndv {

// What both ends of a rendezvous share: ranges of a contiguous buffer that wait for a lane, and
// chunks of them that are in flight. A purge puts a chunk back among the ranges.
//
// The kernel may read a lent chunk after a cancellation has given the buffer back. So the last byte
// waits until the peer has all the others, and a reused buffer never arrives whole.
class Transfer : public Exchange {
 public:
  ~Transfer() override;

  [[nodiscard]] bool in_flight() const override { return !chunks_.empty(); }
  void abandon(ucs_status_t status) override;

  // Most kinds expect none, and must not end while a lane holds their chunks.
  void on_receipt(ucs_status_t status) override;

 protected:
  struct Range {
    uint64_t offset;
    uint64_t length;
  };

  Transfer(Peer& peer, Request* request, MutableBytes memory, bool writable);

  // Posts a chunk if the lane has room for it.
  virtual bool post(const LaneInUse& lane, Range range, Completion& done) = 0;

  // The most that `lane` takes at once; 0 if it cannot carry this transfer.
  virtual size_t chunk_limit(const LaneInUse& lane) = 0;
  virtual void on_chunk_done(Range /*range*/) {}

  // For `post`: sends the range as bulk data, to `offset` in what the peer calls `target`.
  bool send_bulk(const LaneInUse& lane, Range range, uint64_t target, uint64_t offset,
                 Completion& done);

  void add_range(Range range);

  // Goes ahead at once if it can, as the caller may compute before its next progress.
  void start_with(Range range);

  // Up to `most` bytes off the front of the ranges.
  Range take_range(size_t most);

  // Whether a lane can carry it, or there is none yet.
  bool has_lane();

  // Spreads the ranges over the lanes that have room. True when nothing more waits for room.
  bool post_ranges();

  // The buffer on one of our rails, registered at the first use. Null if it cannot be.
  const Registration* registration(uint8_t rail);

  // Notes how the transfer ends, unless that is known already, and drops the waiting ranges.
  void conclude(ucs_status_t status);

  std::byte* const data_;
  const uint64_t length_;
  std::list<Range> ranges_;
  std::optional<ucs_status_t> outcome_;

 private:
  class Chunk final : public Completion {
   public:
    Chunk(Transfer& transfer, Range range) : transfer_(transfer), range_(range) {}

    void complete(ucs_status_t status) override;
    void reissue(size_t delivered) override;

    std::list<Chunk>::iterator position;

   private:
    void retire();

    Transfer& transfer_;
    Range range_;
  };

  bool post_chunk(const LaneInUse& lane);
  bool lends(const LaneInUse& lane, Range range);
  [[nodiscard]] bool holds_last_byte() const;

  Outflow& outflow_;
  const bool writable_;
  std::optional<bool> worth_lending_;
  bool has_lent_ = false;
  std::list<Chunk> chunks_;
  std::array<std::optional<std::unique_ptr<Registration>>, kMaxRails> registrations_;
};

}  // namespace ucxft::rndv
