// RC lanes on a card that runs at its own pace.

#include <sys/mman.h>

#include <deque>
#include <thread>

#include "gtest/common/eventually.h"
#include "gtest/hardware/cards.h"
#include "gtest/hardware/workers_on_cards.h"
#include "gtest/ucp/fixture.h"
#include "gtest/uct_verbs/mixed_batch.h"
#include "uct_mlx5/device.h"
#include "uct_verbs/plain/device.h"
#include "uct_verbs/plain/sender.h"

namespace ucxft::test {
namespace {

class Lanes : public testing::TestWithParam<Transport>, public WorkersOnCards {
 protected:
  void SetUp() override {
    open(cards::rails().front(),
         GetParam() == Transport::kCardVerbs ? verbs::plain::open_device : mlx5::open_device,
         cards::settings());
    connect(a, b);
  }

  [[nodiscard]] bool reach(State state, const End& one, const End& other) {
    return until([&] { return one.lane->state() == state && other.lane->state() == state; });
  }

  void connect(End& leader, End& follower) {
    create(leader, follower, GetParam() == Transport::kCardToken);
    follower.lane->connect(leader.lane->address());
    leader.lane->connect(follower.lane->address());
    ASSERT_TRUE(reach(State::kConnected, leader, follower)) << leader.lane->cause();
  }

  End a;
  End b;
};
ON_EVERY_NETWORK(Lanes);

TEST_P(Lanes, TheControlChannelCarriesFullPackets) {
  const std::string message = pattern(kMaxControlMessage, 1);
  ASSERT_TRUE(delivers_control(message));
  EXPECT_TRUE(there->control.front().starts_with(message));
}

TEST_P(Lanes, CarriesFramesOfEverySize) {
  Frames sent;
  for (const size_t size : {size_t{1}, size_t{44}, size_t{45}, verbs::plain::Sender::kMaxInline,
                            verbs::plain::Sender::kMaxInline + 1, mlx5::Sender::kMaxInline,
                            mlx5::Sender::kMaxInline + 1, size_t{1024}, kMaxFrame}) {
    const std::string& frame = sent.emplace_back(pattern(size, size));
    ASSERT_TRUE(until([&] {
      return a.lane->send(bytes(frame).first(size / 3), bytes(frame).subspan(size / 3), false);
    }));
  }
  ASSERT_TRUE(until([&] { return b.frames.size() == sent.size(); }));
  EXPECT_EQ(b.frames, sent);
}

// As a keeper would: each side sleeps on its Poller, and neither ticks.
TEST_P(Lanes, StreamsBetweenThreadsThatSleepOnTheirPollers) {
  constexpr size_t kFrames = 1500;
  const auto frame = [](size_t index) { return pattern(1 + index * 37 % 600, index); };
  const auto drive = [&](Worker& worker, End& end) {
    size_t sent = 0;
    while (sent < kFrames || end.frames.size() < kFrames) {
      const unsigned handled = worker.poll();
      const size_t sent_before = sent;
      while (sent < kFrames && end.send(frame(sent))) {
        ++sent;
      }
      if (handled == 0 && sent == sent_before && worker.rail->arm()) {
        ASSERT_TRUE(worker.woken(30000)) << sent << " sent, " << end.frames.size() << " received";
      }
    }
    worker.poll();
  };
  std::thread far_side([&] { drive(*there, b); });
  drive(*here, a);
  far_side.join();
  for (size_t index = 0; index < kFrames; ++index) {
    ASSERT_EQ(a.frames.at(index), frame(index));
  }
  EXPECT_EQ(a.frames, b.frames);
}

TEST_P(Lanes, ManySendersOutrunTheReceiveBuffersAndLoseNothing) {
  std::deque<End> senders(6);
  std::deque<End> receivers(senders.size());
  std::deque<Frames> sent;
  for (size_t lane = 0; lane < senders.size(); ++lane) {
    connect(senders[lane], receivers[lane]);
  }
  for (End& sender : senders) {
    sent.push_back(fill(sender, 8));
  }
  here->poll();
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  for (size_t lane = 0; lane < senders.size(); ++lane) {
    ASSERT_TRUE(until([&] { return receivers[lane].frames.size() >= sent[lane].size(); }));
    EXPECT_EQ(receivers[lane].frames, sent[lane]);
  }
}

TEST_P(Lanes, APurgeIsExactWhereverTheReceiverStops) {
  for (size_t before = 0; before < MixedBatch::kOperations && !HasFailure(); ++before) {
    for (const bool arrived : {false, true}) {
      SCOPED_TRACE(testing::Message() << before << " operations, waited for: " << arrived);
      End from;
      End to;
      connect(from, to);
      MixedBatch batch(*here, *there, from, to);
      batch.post_until(before);
      ASSERT_TRUE(until([&] { return !arrived || !from.busy(); }));
      to.lane->invalidate();
      batch.post_until(MixedBatch::kOperations);
      here->poll();
      from.lane->invalidate();
      ASSERT_TRUE(reach(State::kInvalidated, from, to));
      EXPECT_GT(batch.expect_exact_purge(), 0);
    }
  }
}

TEST_P(Lanes, InvalidationEndsWithAFullQueueThatNobodyAnswers) {
  b.lane->invalidate();
  Report sent;
  for (const std::string& frame : fill(a, mlx5::Sender::kMaxInline)) {
    sent.push_back({Kind::kFrame, frame});
  }
  here->poll();
  a.lane->invalidate();
  ASSERT_TRUE(reach(State::kInvalidated, a, b));
  EXPECT_FALSE(sent.empty());
  EXPECT_EQ(purge(a, b), sent);
}

TEST_P(Lanes, ABadKeyFailsItsOperationAlone) {
  Transfer good(100'000, *there, *here);
  Transfer bad(100, *there, *here);
  bad.source_keys = there->device.register_region(bytes(bad.source).first(1), false);
  ASSERT_TRUE(good.get(a) && until([&] { return !good.done.statuses.empty(); }));
  EXPECT_EQ(good.target, good.source);
  ASSERT_TRUE(bad.get(a) && a.send("after"));
  ASSERT_TRUE(until([&] { return a.lane->state() == State::kBroken; }));
  a.lane->invalidate();
  b.lane->invalidate();
  ASSERT_TRUE(reach(State::kInvalidated, a, b));
  // A card may have taken the frame before it found the key to be bad.
  EXPECT_EQ(purge(a, b), Report(b.frames.empty() ? 1 : 0, {Kind::kFrame, "after"}));
  EXPECT_EQ(bad.done.statuses, Statuses{UCS_ERR_INVALID_ADDR});
}

// A card would go on reading the pages that it had pinned.
TEST_P(Lanes, MemoryThatIsMappedAnewIsRegisteredAnew) {
  constexpr size_t kSize = 65536;
  void* place = nullptr;
  for (size_t round = 0; round < 3; ++round) {
    place = mmap(place, kSize, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | (round > 0 ? MAP_FIXED : 0), -1, 0);
    ASSERT_NE(place, MAP_FAILED);
    const MutableBytes source(static_cast<std::byte*>(place), kSize);
    copy_bytes(source.data(), bytes(pattern(kSize, round)));
    const auto keys = there->device.register_memory(source, false);
    Transfer get(kSize, *there, *here);
    ASSERT_TRUE(a.lane->get(writable(get.target), *get.target_keys,
                            {reinterpret_cast<uintptr_t>(place), keys->remote_key}, get.done));
    ASSERT_TRUE(until([&] { return !get.done.statuses.empty(); }));
    EXPECT_TRUE(get.target == text(source));
  }
  munmap(place, kSize);
}

TEST_P(Lanes, AFlushMakesEarlierPutsVisible) {
  if (GetParam() != Transport::kCardToken) {
    GTEST_SKIP() << "only token mode lets the card put";
  }
  Transfer put(kMaxCopiedPut, *here, *there);
  for (size_t round = 0; round < 500; ++round) {
    put.source = pattern(kMaxCopiedPut, round);
    Done flush;
    ASSERT_TRUE(put.put_copy(a) && a.lane->flush(flush));
    ASSERT_TRUE(eventually([&] { return here->rail->poll() != 0 && !flush.statuses.empty(); }));
    ASSERT_TRUE(put.target.back() == put.source.back() && put.target == put.source);
  }
}

}  // namespace
}  // namespace ucxft::test
