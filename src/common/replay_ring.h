#pragma once

#include <sys/uio.h>

#include <cstdint>
#include <deque>
#include <memory>

#include "common/lane.h"

namespace ucxft {

// Starts every record, in the ring and on a TCP lane.
struct RecordHeader {
  enum class Kind : uint16_t { kFrame = 1, kBulk, kAck };

  Kind kind;
  uint16_t size;          // of the body: a frame, a BulkHeader, or nothing
  uint32_t acknowledged;  // the low half of the position that this record's sender has received
};

// What a lane in `sw` mode keeps for replay, until the peer's software acknowledges it.
// A position counts the bytes of records: sizeof(RecordHeader) + size for each. Bulk data stays in
// the caller's memory and is not counted. The receiver counts whole records in the same way, and
// that count is its acknowledgement and its token.
class ReplayRing {
 public:
  // A receiver acknowledges at once when it owes this much.
  static constexpr size_t kAckInterval = size_t{256} << 10;
  static constexpr size_t kLimit = 4 * kAckInterval;

  ReplayRing() = default;
  ReplayRing(const ReplayRing&) = delete;
  ReplayRing& operator=(const ReplayRing&) = delete;
  ~ReplayRing();

  [[nodiscard]] bool has_room() const { return tail_ - head_ < kLimit; }
  [[nodiscard]] bool busy() const { return head_ < operations_end_; }
  [[nodiscard]] uint64_t head() const { return head_; }
  [[nodiscard]] uint64_t tail() const { return tail_; }
  [[nodiscard]] size_t bulk_bytes() const { return bulk_bytes_; }

  void push_frame(uint32_t acknowledged, Bytes header, Bytes payload);
  void push_bulk(uint32_t acknowledged, const BulkHeader& header, const std::byte* data,
                 Completion& done, bool lent = false);
  void push_ack(uint32_t acknowledged);

  // Frees records and completes their bulk data. False if the position was never sent.
  [[nodiscard]] bool acknowledge(uint32_t position);

  // As Lane::purge, given the position that the receiver reached, and how much it placed of the
  // bulk data whose record starts there.
  [[nodiscard]] ucs_status_t purge(uint64_t position, const PurgeCallback& report,
                                   uint64_t placed = 0);

  // Gives back the memory of a ring that holds little.
  void shrink();

  // For a lane that writes the ring to a stream, each record followed by its bulk data.
  [[nodiscard]] size_t unwritten() const { return unwritten_; }
  // Gathering stops before data that is to be lent, and `unwritten_loan` gives it when it is next.
  [[nodiscard]] Bytes unwritten_loan() const;
  [[nodiscard]] size_t gather_unwritten(std::span<iovec> pieces, size_t most_bytes) const;
  void mark_written(size_t bytes);
  [[nodiscard]] bool was_written(uint32_t position) const;

 private:
  struct Bulk {
    uint64_t record_end;
    Bytes data;
    Completion* done;
    bool lent;
  };

  void push(RecordHeader::Kind kind, uint32_t acknowledged, Bytes header, Bytes payload);
  void resize(size_t capacity);
  void append(Bytes bytes);
  void read(uint64_t position, MutableBytes to) const;
  [[nodiscard]] Bytes contiguous(uint64_t from, uint64_t to) const;
  [[nodiscard]] RecordHeader header_at(uint64_t position) const;
  [[nodiscard]] uint64_t widen(uint32_t position) const;
  void release(uint64_t position);
  Completion& pop_bulk();

  std::unique_ptr<std::byte[]> storage_;
  size_t capacity_ = 0;  // a power of two
  uint64_t head_ = 0;
  uint64_t tail_ = 0;
  uint64_t operations_end_ = 0;  // beyond it lie only bare acknowledgements
  std::deque<Bulk> bulks_;
  size_t bulk_bytes_ = 0;

  uint64_t written_ = 0;
  size_t bulks_written_ = 0;  // how many of bulks_ are written whole
  size_t bulk_part_written_ = 0;
  size_t unwritten_ = 0;
};

}  // namespace ucxft
