#pragma once

#include <algorithm>
#include <array>
#include <functional>

#include "gtest/uct_verbs/lane_ends.h"
#include "uct_mlx5/sender.h"

namespace ucxft::test {

// Every kind of operation that a lane has, for a test to cut wherever it can.
class MixedBatch {
 public:
  static constexpr size_t kOperations = 10;

  MixedBatch(Worker& here, Worker& there, End& from, End& to)
      : from_(from),
        to_(to),
        puts_(from.lane->traits().max_put != 0),
        bulk_(2000, here, there),
        copied_(1100, here, there),
        get_(2100, there, here),
        put_(2200, here, there),
        inline_put_(mlx5::Sender::kMaxInline, here, there),
        bounced_put_(2300, here, there) {}

  void post_until(size_t end) {
    const std::array<std::function<bool()>, kOperations> posts{
        [&] { return from_.send(frames_[0]); },
        [&] { return bulk_.send_bulk(from_, 1, 0); },
        [&] { return from_.send(frames_[1]); },
        [&] { return get_.get(from_); },
        [&] { return put_.put(from_) == puts_; },
        [&] { return copied_.send_bulk(from_, 2, 4096, true); },
        [&] { return inline_put_.put_copy(from_) == puts_; },
        [&] { return bounced_put_.put_copy(from_) == puts_; },
        [&] { return from_.lane->flush(flush_) == puts_; },
        [&] { return from_.send(frames_[2]); }};
    for (; posted_ < end; ++posted_) {
      EXPECT_TRUE(posts[posted_]()) << "operation " << posted_;
    }
  }

  // Once all are posted and both ends are invalidated. What arrived and what is reported must be
  // disjoint, and together all. It destroys the sender's lane, and returns how many were reported.
  size_t expect_exact_purge() {
    const bool flushed = !flush_.statuses.empty();
    const bool got = !get_.done.statuses.empty();
    const Report report = purge(from_, to_);

    expect_frame(0);
    expect(bulk_, !to_.placed.empty(), {Kind::kBulk, "", &bulk_.done});
    expect_frame(1);
    expect(get_, got, {Kind::kGet, "", &get_.done});
    EXPECT_TRUE(!got || get_.target == get_.source);
    if (puts_) {
      expect(put_, put_.target == put_.source, put_.rest_of_put(&put_.done));
    }
    expect(copied_, to_.placed.size() == 2, {Kind::kBulk, "", &copied_.done});
    for (const Transfer* copy : {&inline_put_, &bounced_put_}) {
      if (puts_ && copy->target != copy->source) {
        EXPECT_FALSE(flushed);
        missing_.push_back(copy->rest_of_put(nullptr));
      }
    }
    if (puts_ && !flushed) {
      missing_.push_back({Kind::kFlush, "", &flush_});
    }
    expect_frame(2);
    EXPECT_EQ(report, missing_);
    EXPECT_EQ(purge(to_, from_), Report{});

    from_.lane.reset();
    EXPECT_EQ(flush_.statuses, Statuses(flushed ? 1 : 0, UCS_OK));
    for (const Transfer* transfer : {&bulk_, &copied_, &get_, &put_}) {
      EXPECT_EQ(std::ranges::count(transfer->done.statuses, UCS_ERR_CANCELED), 0);
    }
    return report.size();
  }

 private:
  void expect_frame(size_t index) {
    if (index < to_.frames.size()) {
      EXPECT_EQ(to_.frames[index], frames_[index]);
    } else {
      missing_.push_back({Kind::kFrame, frames_[index]});
    }
  }

  void expect(const Transfer& transfer, bool delivered, const Reported& otherwise) {
    EXPECT_EQ(transfer.done.statuses, Statuses(delivered ? 1 : 0, UCS_OK));
    if (!delivered) {
      missing_.push_back(otherwise);
    }
  }

  End& from_;
  End& to_;
  const bool puts_;
  const Frames frames_{pattern(9, 1), pattern(2500, 2), pattern(200, 3)};
  Transfer bulk_;
  Transfer copied_;
  Transfer get_;
  Transfer put_;
  Transfer inline_put_;
  Transfer bounced_put_;
  Done flush_;
  size_t posted_ = 0;
  Report missing_;
};

}  // namespace ucxft::test
