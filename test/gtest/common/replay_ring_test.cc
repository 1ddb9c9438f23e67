#include "common/replay_ring.h"

#include <gtest/gtest.h>

#include <deque>
#include <random>

#include "gtest/common/captured_log.h"
#include "gtest/common/operations.h"
#include "gtest/common/pattern.h"

namespace ucxft::test {
namespace {

using Items = std::vector<std::string>;

class Ring : public testing::Test {
 protected:
  // Each returns the position after its record.
  uint64_t push(const std::string& frame) {
    ring->push_frame(0, bytes(frame).first(frame.size() / 3),
                     bytes(frame).subspan(frame.size() / 3));
    return ring->tail();
  }
  uint64_t push(Bulk& bulk) {
    ring->push_bulk(0, bulk.header(), bytes(bulk.data).data(), bulk);
    return ring->tail();
  }

  Items purge(uint64_t position, uint64_t placed = 0) {
    Purged purged;
    EXPECT_EQ(ring->purge(position, purged.callback(), placed), UCS_OK);
    return purged.items;
  }

  // As a socket with this much room would take it.
  std::string write(size_t room, size_t pieces = 4) {
    std::vector<iovec> gathered(pieces);
    std::string written;
    for (const iovec& piece : std::span(gathered).first(ring->gather_unwritten(gathered, room))) {
      written.append(static_cast<const char*>(piece.iov_base), piece.iov_len);
    }
    EXPECT_LE(written.size(), room);
    ring->mark_written(written.size());
    return written;
  }

  CapturedLog log;
  Bulk first{"first bulk"};
  Bulk second{"second bulk"};
  std::optional<ReplayRing> ring{std::in_place};
};

TEST_F(Ring, AFrameSurvivesTheWrapAndGrowthAtEveryOffset) {
  for (size_t before = 950; before < 1017; ++before) {
    for (const size_t last : {10, 5000}) {
      ring.emplace();
      const uint64_t start = push(pattern(before));
      ASSERT_TRUE(ring->acknowledge(start));
      const Items frames{pattern(60, 1), pattern(last, 2)};
      push(frames[0]);
      push(frames[1]);
      ASSERT_EQ(purge(start), frames) << before;
    }
  }
}

TEST_F(Ring, IsFullAtItsLimitUntilAcknowledged) {
  const uint64_t start = push(pattern(kMaxFrame));
  while (ring->tail() < ReplayRing::kLimit) {
    ASSERT_TRUE(ring->has_room());
    push(pattern(kMaxFrame));
  }
  EXPECT_FALSE(ring->has_room());
  ASSERT_TRUE(ring->acknowledge(start));
  EXPECT_TRUE(ring->has_room());
}

TEST_F(Ring, ThirtyTwoBitAcknowledgementsFollowPastFourGibibytes) {
  const std::string frame = pattern(kMaxFrame);
  while (ring->tail() <= UINT32_MAX) {
    ASSERT_TRUE(ring->acknowledge(push(frame)));
  }
  const uint64_t position = push("a");
  push("b");
  EXPECT_EQ(purge(position), Items{"b"});
}

TEST_F(Ring, BareAcknowledgementsAreNeitherWorkNorReplayed) {
  ring->push_ack(0);
  EXPECT_FALSE(ring->busy());
  push("a");
  ring->push_ack(0);
  EXPECT_TRUE(ring->busy());
  EXPECT_EQ(purge(0), Items{"a"});
}

TEST_F(Ring, RefusesAnAcknowledgementOutsideWhatItHolds) {
  const uint64_t end = push("a");
  EXPECT_FALSE(ring->acknowledge(end + 1));
  EXPECT_TRUE(ring->acknowledge(end));
  EXPECT_FALSE(ring->acknowledge(0));
  EXPECT_EQ(ring->head(), end);
}

TEST_F(Ring, BulkDataCompletesWhenAcknowledgedAndIsCancelledWithTheRing) {
  const uint64_t end = push(first);
  push(second);
  ASSERT_TRUE(ring->acknowledge(end));
  EXPECT_EQ(ring->bulk_bytes(), second.data.size());
  ring.reset();
  EXPECT_EQ(first.statuses, Statuses{UCS_OK});
  EXPECT_EQ(second.statuses, Statuses{UCS_ERR_CANCELED});
}

TEST_F(Ring, OnlyTheBulkDataAtTheTokenResumes) {
  const uint64_t position = push("a");
  push(first);
  push(second);
  EXPECT_EQ(purge(position, 6), (Items{"bulk", "second bulk"}));
  ring.reset();
  EXPECT_TRUE(first.statuses.empty()) << "the callback took it over";
}

TEST_F(Ring, ABadTokenChangesNothing) {
  const uint64_t head = push("acknowledged");
  ASSERT_TRUE(ring->acknowledge(head));
  const uint64_t bulk_end = push(first);
  const uint64_t tail = push("a");
  const std::vector<std::pair<uint64_t, uint64_t>> tokens{{0, 0},
                                                          {head + 1, 0},
                                                          {tail + 1, 0},
                                                          {tail + (uint64_t{1} << 32), 0},
                                                          {bulk_end, 1},
                                                          {tail, 1},
                                                          {head, first.data.size()}};
  for (const auto& [position, placed] : tokens) {
    Purged purged;
    EXPECT_EQ(ring->purge(position, purged.callback(), placed), UCS_ERR_OUT_OF_RANGE) << position;
    EXPECT_TRUE(log.took("bad token"));
    EXPECT_TRUE(purged.items.empty() && first.statuses.empty());
  }
  EXPECT_EQ(purge(head), (Items{first.data, "a"}));
}

TEST_F(Ring, APurgeGoesOnAfterTheCallbackFailsAndReturnsTheFirstError) {
  push("a");
  push(first);
  push("b");
  push(second);
  Purged purged;
  EXPECT_EQ(ring->purge(0, purged.callback({UCS_OK, UCS_ERR_NO_MEMORY, UCS_ERR_IO_ERROR})),
            UCS_ERR_NO_MEMORY);
  EXPECT_EQ(purged.items, (Items{"a", first.data, "b", second.data}));
  EXPECT_EQ(first.statuses, Statuses{UCS_ERR_NO_MEMORY});
  EXPECT_TRUE(second.statuses.empty());
}

// The model is the stream that the ring should write, and a list of its records.
class RingAndModel : public Ring {  // NOLINT(bugprone-random-generator-seed): run() seeds it
 protected:
  void run(unsigned seed) {
    ring.emplace();
    records_.clear();
    stream_.clear();
    written_ = 0;
    random_.seed(seed);
    for (int step = 0; step < 300 && !HasFailure(); ++step) {
      const size_t action = pick(10);
      action < 4 ? post() : action < 7 ? write_some() : action < 9 ? acknowledge() : ring->shrink();
      EXPECT_EQ(ring->unwritten(), stream_.size() - written_);
    }
    purge_the_rest();
  }

 private:
  struct Record {
    std::string item;  // empty for an acknowledgement
    Bulk* bulk;
    uint64_t end;
    size_t stream_end;
  };

  size_t pick(size_t choices) { return random_() % choices; }

  void post() {
    using Kind = RecordHeader::Kind;
    const Kind kind = std::array{Kind::kFrame, Kind::kFrame, Kind::kBulk, Kind::kAck}[pick(4)];
    Record record{kind == Kind::kAck ? ""
                                     : pattern(1 + pick(pick(9) == 0 ? kMaxFrame : 99), random_())};
    std::string body = record.item;
    if (kind == Kind::kBulk) {
      record.bulk = &bulks_.emplace_back(record.item);
      body = text(bytes_of(record.bulk->header()));
      push(*record.bulk);
    } else if (kind == Kind::kFrame) {
      push(body);
    } else {
      ring->push_ack(0);
    }
    stream_ += text(bytes_of(RecordHeader{kind, static_cast<uint16_t>(body.size()), 0})) + body +
               (kind == Kind::kBulk ? record.item : "");
    record.end = ring->tail();
    record.stream_end = stream_.size();
    records_.push_back(record);
  }

  void write_some() {
    const std::string written = write(1 + pick(pick(2) == 0 ? 40 : 9000), 1 + pick(8));
    EXPECT_EQ(written.empty(), written_ == stream_.size());
    EXPECT_TRUE(written == stream_.substr(written_, written.size()));
    written_ += written.size();
    for (const Record& record : records_) {
      EXPECT_EQ(ring->was_written(record.end), record.stream_end <= written_);
    }
  }

  // Takes some records that were written off the model, and returns the position after them.
  uint64_t deliver_some(std::vector<Bulk*>& completed) {
    uint64_t position = ring->head();
    for (; !records_.empty() && records_[0].stream_end <= written_ && pick(8) != 0;
         records_.pop_front()) {
      position = records_[0].end;
      if (records_[0].bulk != nullptr) {
        EXPECT_TRUE(records_[0].bulk->statuses.empty());
        completed.push_back(records_[0].bulk);
      }
    }
    return position;
  }

  static void expect_completed(const std::vector<Bulk*>& bulks) {
    for (const Bulk* bulk : bulks) {
      EXPECT_EQ(bulk->statuses, Statuses{UCS_OK});
    }
  }

  void acknowledge() {
    std::vector<Bulk*> completed;
    EXPECT_TRUE(ring->acknowledge(deliver_some(completed)));
    expect_completed(completed);
    EXPECT_EQ(ring->busy(),
              std::ranges::any_of(records_, [](const Record& held) { return !held.item.empty(); }));
  }

  void purge_the_rest() {
    std::vector<Bulk*> completed;
    const Items reported = purge(deliver_some(completed));
    expect_completed(completed);
    Items rest;
    for (const Record& record : records_) {
      if (!record.item.empty()) {
        rest.push_back(record.item);
      }
    }
    EXPECT_TRUE(reported == rest);
  }

  std::deque<Bulk> bulks_;
  std::deque<Record> records_;
  std::string stream_;
  size_t written_ = 0;
  std::mt19937 random_;
};

TEST_F(RingAndModel, AgreeOnRandomHistories) {
  for (unsigned seed = 0; seed < 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    run(seed);
  }
}

}  // namespace
}  // namespace ucxft::test
