// The RC lane against the lane contract, packet by packet: with both drivers, in both modes and on
// both link layers. test/gtest/hardware has the tests that need no control of the wire.

#include "gtest/uct_verbs/mixed_batch.h"
#include "gtest/uct_verbs/two_rails.h"
#include "ucxft/mlx5/fault.h"

namespace ucxft::test {
namespace {

class LaneTest : public testing::TestWithParam<Cards>, public TwoRails {
 protected:
  void SetUp() override {
    open(GetParam());
    connect(a, b, tokens);
    widen(a, b);
  }

  void cut_after(size_t packets, bool& all_delivered);

  const bool tokens = GetParam().tokens;
  End a;
  End b;
};

class TokenLaneTest : public LaneTest {};
class SwLaneTest : public LaneTest {};

TEST_P(LaneTest, ConnectsOnlyAfterAFullPacketHasCrossedEachWay) {
  for (const int lossy_device : {0, 1}) {
    softnic::drop_if([lossy_device](const softnic::PacketInfo& packet) {
      return packet.source_device == lossy_device && packet.length == kMtu;
    });
    End leader;
    End follower;
    create(leader, follower, tokens);
    introduce(leader, follower);
    EXPECT_EQ(leader.lane->state(), State::kConnecting);
    EXPECT_EQ(follower.lane->state(), State::kConnecting);
    EXPECT_FALSE(leader.send("early"));

    softnic::clear_drop_rules();
    softnic::advance_clock(std::chrono::seconds(2));
    run();
    EXPECT_EQ(leader.last_event_state, State::kConnected);
    EXPECT_EQ(follower.last_event_state, State::kConnected);
    EXPECT_FALSE(leader.busy() || follower.busy());
  }
}

TEST_P(LaneTest, AnEndThatHearsNoAcknowledgementDoesNotConnect) {
  for (const int mute_device : {0, 1}) {
    softnic::drop_acks_from(mute_device);
    End leader;
    End follower;
    create(leader, follower, tokens);
    introduce(leader, follower);
    End& deaf = mute_device == 0 ? follower : leader;
    ASSERT_TRUE((mute_device == 0 ? leader : follower).send("data"));
    settle();
    EXPECT_EQ(deaf.frames, Frames{"data"});
    EXPECT_EQ(deaf.lane->state(), State::kConnecting);

    softnic::clear_drop_rules();
    softnic::advance_clock(std::chrono::seconds(2));
    settle();
    EXPECT_EQ(deaf.last_event_state, State::kConnected);
  }
}

TEST_P(LaneTest, ItsOwnerMayAnswerFromInsideThePoll) {
  b.echo = true;
  const Frames sent{"short", pattern(kMaxFrame, 1)};
  ASSERT_TRUE(a.send(sent[0]) && a.send(sent[1]));
  settle();
  EXPECT_EQ(a.frames, sent);
}

TEST_P(LaneTest, ALoneFrameLeavesAtOnceAndABurstAtThePoll) {
  const auto packets_leaving = [] {
    const uint64_t before = softnic::counters(0).packets_sent;
    softnic::read_doorbells();
    return softnic::counters(0).packets_sent - before;
  };
  ASSERT_TRUE(a.send("lone"));
  EXPECT_EQ(packets_leaving(), 1);
  ASSERT_TRUE(a.send("second"));
  ASSERT_TRUE(a.send("third"));
  EXPECT_EQ(packets_leaving(), 0);
  here->poll();
  EXPECT_EQ(packets_leaving(), 2);
  ASSERT_TRUE(a.lane->send(bytes("more follow"), {}, true));
  EXPECT_EQ(packets_leaving(), 0);
  ASSERT_TRUE(a.send("last"));
  EXPECT_EQ(packets_leaving(), 2);
}

TEST_P(LaneTest, ReportsItsProgressAndComesToRest) {
  const LaneProgress before = a.lane->progress();
  const uint64_t arrived_before = b.lane->progress().arrived;
  const unsigned events_before = a.events;
  EXPECT_FALSE(before.busy);
  ASSERT_TRUE(a.send("one"));
  ASSERT_TRUE(a.send("two"));
  EXPECT_TRUE(a.busy());
  EXPECT_EQ(a.events, events_before + 1);
  EXPECT_NE(here->rail->tick({}), kNever);
  EXPECT_EQ(a.lane->progress().acknowledged, before.acknowledged);
  EXPECT_LT(b.lane->progress().received, a.lane->progress().sent);

  settle();
  EXPECT_FALSE(a.busy());
  EXPECT_GT(a.lane->progress().acknowledged, before.acknowledged);
  EXPECT_GT(b.lane->progress().arrived, arrived_before);
  EXPECT_EQ(b.lane->progress().received, a.lane->progress().sent);
  EXPECT_EQ(here->rail->tick({}), kNever);
  EXPECT_EQ(there->rail->tick({}), kNever);
}

TEST_P(LaneTest, WaitsForCreditsAndIsBusyMeanwhile) {
  const Frames sent = fill(a, 8);
  ASSERT_EQ(sent.size(), verbs::Credits::kMaxWindow);
  // The far card takes them all, but its software is away.
  softnic::run_until_quiet();
  here->rail->tick({});
  softnic::run_until_quiet();
  here->poll();
  EXPECT_TRUE(a.busy());
  EXPECT_FALSE(a.send("no credit"));

  run();
  EXPECT_EQ(b.frames, sent);
  EXPECT_TRUE(a.send("credit"));
}

TEST_P(LaneTest, GetsRoomBackWithoutATickWhateverRanOut) {
  // Credits, blocks of the send queue, and buffers. Every ring goes round on the way.
  for (const size_t size : {size_t{8}, mlx5::Sender::kMaxInline, size_t{1500}}) {
    for (int round = 0; round < 4; ++round) {
      b.frames.clear();
      const Frames sent = fill(a, size);
      ASSERT_GT(sent.size(), 64);
      run();
      ASSERT_EQ(b.frames, sent);
    }
  }
  settle();
  EXPECT_FALSE(a.busy());
}

TEST_P(LaneTest, BothEndsFillTheirQueuesAtOnce) {
  for (int round = 0; round < 4; ++round) {
    a.frames.clear();
    b.frames.clear();
    const Frames from_a = fill(a, mlx5::Sender::kMaxInline);
    const Frames from_b = fill(b, mlx5::Sender::kMaxInline);
    ASSERT_FALSE(from_a.empty() || from_b.empty());
    settle();
    EXPECT_EQ(b.frames, from_a);
    EXPECT_EQ(a.frames, from_b);
    EXPECT_FALSE(a.busy() || b.busy());
  }
}

TEST_P(LaneTest, PlacesBulkDataWithAndWithoutARegistration) {
  const size_t size = a.lane->traits().max_bulk;
  Transfer bulk(size, *here, *there);
  ASSERT_TRUE(bulk.send_bulk(a, 1, 0));
  ASSERT_TRUE(bulk.send_bulk(a, End::kEndedTransfer, 0));
  ASSERT_TRUE(bulk.send_bulk(a, 2, size, true));
  EXPECT_EQ(bulk.done.statuses, Statuses{});
  run();
  EXPECT_EQ(bulk.done.statuses, Statuses(3, UCS_OK));
  EXPECT_EQ(b.placed, (std::vector<uint64_t>{1, End::kEndedTransfer, 2}));
  EXPECT_EQ(b.bulk, bulk.source + bulk.source);
}

TEST_P(LaneTest, GetsWithinAWindow) {
  Transfer get(a.lane->traits().max_get, *there, *here);
  size_t posted = 0;
  while (posted < 100 && get.get(a)) {
    ++posted;
  }
  EXPECT_EQ(posted, verbs::Slots::kWindow / get.source.size());
  EXPECT_TRUE(a.send("frames are not held up"));
  run();
  EXPECT_EQ(get.done.statuses, Statuses(posted, UCS_OK));
  EXPECT_EQ(get.target, get.source);
  EXPECT_TRUE(get.get(a));
  run();
}

TEST_P(LaneTest, PutsOnlyWithTokens) {
  Transfer put(3000, *here, *there);
  EXPECT_EQ(a.lane->traits().max_put != 0, tokens);
  EXPECT_EQ(a.lane->traits().confirms_bulk, !tokens);
  ASSERT_EQ(put.put(a), tokens);
  run();
  EXPECT_EQ(put.done.statuses, Statuses(tokens ? 1 : 0, UCS_OK));
  EXPECT_EQ(put.target == put.source, tokens);
}

void LaneTest::cut_after(size_t packets, bool& all_delivered) {
  End from;
  End to;
  connect(from, to, tokens);
  MixedBatch batch(*here, *there, from, to);
  batch.post_until(MixedBatch::kOperations);
  here->poll();
  softnic::read_doorbells();
  all_delivered = false;
  for (size_t packet = 0; packet < packets; ++packet) {
    all_delivered = !softnic::deliver_next();
  }
  invalidate(from, to);
  batch.expect_exact_purge();
}

TEST_P(LaneTest, PurgesExactlyWhatWasNotDeliveredAtEveryCut) {
  for (const bool lose_acks : {false, true}) {
    bool all_delivered = false;
    size_t packets = 0;
    for (; !all_delivered && !HasFailure(); ++packets) {
      SCOPED_TRACE(testing::Message() << packets << " packets, acks lost: " << lose_acks);
      softnic::clear_drop_rules();
      if (lose_acks) {
        // The first is the hello's, without which the lane would not connect.
        softnic::drop_if([acks = 0](const softnic::PacketInfo& packet) mutable {
          return packet.is_ack() && packet.source_device == 1 && ++acks > 1;
        });
      }
      cut_after(packets, all_delivered);
    }
    EXPECT_GT(packets, 12);
  }
}

TEST_P(LaneTest, InvalidationWaitsForTheCardAndDeliversWhatHadArrived) {
  softnic::hold_cqes(1);
  // With nothing of its own outstanding, rc_verbs would not wait, and leave these to the replay.
  ASSERT_TRUE(GetParam().drivers[1] == kMlx5[1] || b.send("outstanding"));
  const Frames sent = fill(a, 8);
  run();
  a.lane->invalidate();
  b.lane->invalidate();
  run();
  EXPECT_EQ(b.lane->state(), State::kInvalidating);
  EXPECT_TRUE(there->rail->arm());

  softnic::release_cqes(1);
  EXPECT_TRUE(there->woken());
  there->poll();
  EXPECT_EQ(b.lane->state(), State::kInvalidated);
  EXPECT_EQ(b.frames, sent);
  EXPECT_EQ(purge(a, b), Report{});
}

TEST_P(LaneTest, BreaksWhenRetriesRunOutAndHoldsAFullQueue) {
  softnic::drop_all(1);
  Report sent;
  for (const std::string& frame : fill(a, mlx5::Sender::kMaxInline)) {
    sent.push_back({Kind::kFrame, frame});
  }
  for (int retry = 0; retry < 8; ++retry) {
    run();
    softnic::advance_clock(std::chrono::seconds(2));
  }
  run();
  EXPECT_EQ(a.last_event_state, State::kBroken);
  EXPECT_EQ(a.lane->cause(), "retries exceeded");
  EXPECT_FALSE(a.send("refused"));
  invalidate(a, b);
  EXPECT_EQ(purge(a, b), sent);
}

TEST_P(LaneTest, ABadRemoteKeyFailsItsOperationAlone) {
  Transfer get(100, *there, *here);
  get.source_keys->remote_key ^= 0x5500;
  ASSERT_TRUE(a.send("before") && get.get(a) && a.send("after"));
  run();
  EXPECT_EQ(a.lane->cause(), "remote access error");
  EXPECT_EQ(b.lane->state(), State::kBroken);
  invalidate(a, b);
  EXPECT_EQ(purge(a, b), (Report{{Kind::kFrame, "after"}}));
  EXPECT_EQ(b.frames, Frames{"before"});
  EXPECT_EQ(get.done.statuses, Statuses{UCS_ERR_INVALID_ADDR});
}

TEST_P(LaneTest, ABadLocalKeyFailsItsOperationAlone) {
  Transfer bad(100, *here, *there);
  Transfer good(100, *here, *there);
  bad.source_keys->local_key ^= 0x5500;
  ASSERT_TRUE(bad.send_bulk(a, 1, 0) && good.send_bulk(a, 2, 0));
  run();
  EXPECT_EQ(a.lane->cause(), "local protection error");
  invalidate(a, b);
  EXPECT_EQ(purge(a, b), (Report{{Kind::kBulk, "", &good.done}}));
  EXPECT_EQ(bad.done.statuses, Statuses{UCS_ERR_INVALID_ADDR});
}

TEST_P(LaneTest, ABadTokenChangesNothing) {
  End other;
  End far_ahead;
  connect(other, far_ahead, tokens);
  fill(other, 8);
  run();
  ASSERT_TRUE(a.send("held"));
  invalidate(a, b);
  invalidate(other, far_ahead);
  RxToken damaged = b.lane->rx_token();
  damaged[1] ^= std::byte{0x10};
  for (const RxToken& token : {damaged, far_ahead.lane->rx_token()}) {
    Report report;
    EXPECT_EQ(purge(a, token, report), UCS_ERR_INVALID_PARAM);
    EXPECT_EQ(report, Report{});
  }
  EXPECT_EQ(purge(a, b), (Report{{Kind::kFrame, "held"}}));
}

TEST_P(LaneTest, ThePurgeGoesOnWhenItsCallbackFails) {
  Transfer bulk(100, *here, *there);
  Transfer get(100, *there, *here);
  ASSERT_TRUE(bulk.send_bulk(a, 1, 0) && a.send("frame") && get.get(a));
  invalidate(a, b);
  Report report;
  EXPECT_EQ(purge(a, b.lane->rx_token(), report, UCS_ERR_NO_MEMORY), UCS_ERR_NO_MEMORY);
  EXPECT_EQ(report.size(), 3);
  EXPECT_EQ(bulk.done.statuses, Statuses{UCS_ERR_NO_MEMORY});
  EXPECT_EQ(get.done.statuses, Statuses{UCS_ERR_NO_MEMORY});
}

TEST_P(LaneTest, AnAbandonedLaneCountsOnlyWhatItDelivered) {
  softnic::drop_from(1);
  ASSERT_TRUE(a.send("delivered"));
  run();
  softnic::hold_cqes(1);
  ASSERT_TRUE(a.send("late"));
  run();
  b.lane->invalidate();
  b.lane->abandon();
  EXPECT_EQ(b.last_event_state, State::kInvalidated);
  softnic::release_cqes(1);
  invalidate(a, b);
  EXPECT_EQ(b.frames, Frames{"delivered"});
  EXPECT_EQ(purge(a, b), (Report{{Kind::kFrame, "late"}}));
}

TEST_P(LaneTest, InvalidatesInEveryStageOfConnecting) {
  for (int stage = 0; stage < 5; ++stage) {
    End leader;
    End follower;
    create(leader, follower, tokens);
    if (stage > 0) {
      follower.lane->connect(leader.lane->address());
    }
    if (stage > 1) {
      leader.lane->connect(follower.lane->address());
    }
    for (int crossing = 2; crossing < stage; ++crossing) {
      softnic::run_until_quiet();
      (crossing == 2 ? there : here)->poll();
    }
    invalidate(leader, follower);
    EXPECT_EQ(purge(leader, follower), Report{});
    EXPECT_EQ(purge(follower, leader), Report{});
  }
}

TEST_P(LaneTest, DestroyingItCancelsWhatItHolds) {
  Transfer bulk(100, *here, *there);
  Transfer get(100, *there, *here);
  ASSERT_TRUE(bulk.send_bulk(a, 1, 0) && get.get(a));
  softnic::read_doorbells();
  a.lane.reset();
  run();
  EXPECT_EQ(bulk.done.statuses, Statuses{UCS_ERR_CANCELED});
  EXPECT_EQ(get.done.statuses, Statuses{UCS_ERR_CANCELED});
  EXPECT_EQ(get.target, std::string(100, 0));
}

TEST_P(LaneTest, AWrongSecretModeOrAddressBreaksIt) {
  End leader;
  End follower;
  create(leader, follower, tokens, 99);
  introduce(leader, follower);
  EXPECT_EQ(follower.lane->cause(), "hello with a wrong secret, lane or mode");
  EXPECT_EQ(leader.lane->state(), State::kConnecting);

  create(leader, follower, tokens);
  follower.lane->connect({});
  EXPECT_EQ(follower.last_event_state, State::kBroken);
  EXPECT_EQ(follower.lane->cause(), "malformed lane address");
}

TEST_P(TokenLaneTest, ResumesAHalfDeliveredPut) {
  Transfer put(3 * kMtu + 5, *here, *there);
  ASSERT_TRUE(put.put(a));
  softnic::read_doorbells();
  ASSERT_TRUE(softnic::deliver_next() && softnic::deliver_next());
  invalidate(a, b);
  EXPECT_EQ(purge(a, b),
            (Report{{Kind::kPut, put.source.substr(2 * kMtu), &put.done,
                     remote(put.target, *put.target_keys).address + 2 * kMtu, 2 * kMtu}}));
}

TEST_P(TokenLaneTest, APutAndAFlushWaitForAReadThatNeedsNeitherThePeerNorItsRegion) {
  softnic::drop_if([](const softnic::PacketInfo& packet) {
    return packet.kind == softnic::PacketKind::kReadRequest;
  });
  Transfer put(100, *here, *there);
  Done flush;
  ASSERT_TRUE(put.put(a) && a.lane->flush(flush));
  settle();
  EXPECT_EQ(put.target, put.source);
  EXPECT_EQ(put.done.statuses.size() + flush.statuses.size(), 0);

  put.target_keys.reset();
  softnic::clear_drop_rules();
  softnic::advance_clock(std::chrono::seconds(2));
  softnic::run_until_quiet();
  here->poll();
  EXPECT_EQ(put.done.statuses, Statuses{UCS_OK});
  EXPECT_EQ(flush.statuses, Statuses{UCS_OK});
}

TEST_P(TokenLaneTest, CopiedPutsGetRoomBackWithoutATickOrThePeer) {
  for (const size_t size : {size_t{1}, mlx5::Sender::kMaxInline + 1, kMaxCopiedPut}) {
    Transfer put(size, *here, *there);
    for (int round = 0; round < 3; ++round) {
      size_t posted = 0;
      for (std::string data = put.source; posted < 1000 && put.put_copy(a); put.source = data) {
        data = pattern(size, ++posted);
      }
      ASSERT_GT(posted, 64);
      here->poll();
      softnic::run_until_quiet();
      here->poll();
      ASSERT_EQ(put.target, pattern(size, posted - 1));
    }
  }
}

TEST_P(TokenLaneTest, ARegionsKeyAllowsExactlyItsMemoryWhileItLives) {
  const std::vector<std::function<void(Transfer&)>> spoilers{
      [&](Transfer& put) {
        put.target_keys = there->device.register_region(bytes(put.target).first(299), true);
      },
      [&](Transfer& put) {
        put.target_keys = there->device.register_region(bytes(put.target), false);
      },
      [&](Transfer& put) {
        put.target_keys = there->device.register_memory(bytes(put.target), true);
      },
      [&](Transfer& put) {
        auto stale = std::make_unique<Registration>(*put.target_keys);
        put.target_keys = std::move(stale);
      }};
  for (const auto& spoil : spoilers) {
    for (const bool copied : {false, true}) {
      End from;
      End to;
      connect(from, to, true);
      Transfer put(300, *here, *there);
      spoil(put);
      ASSERT_TRUE(copied ? put.put_copy(from) : put.put(from));
      run();
      EXPECT_EQ(from.lane->cause(), "remote access error");
      invalidate(from, to);
      EXPECT_EQ(purge(from, to), Report(copied ? 1 : 0, put.rest_of_put(nullptr)));
      EXPECT_EQ(put.done.statuses, Statuses(copied ? 0 : 1, UCS_ERR_INVALID_ADDR));
      EXPECT_EQ(put.target, std::string(300, 0));
    }
  }
}

TEST_P(TokenLaneTest, APutIsInDoubtWithoutAPsn) {
  Transfer put(100, *here, *there);
  ASSERT_TRUE(put.put(a));
  softnic::set_psn_query(1, softnic::PsnQuery::kFails);
  invalidate(a, b);
  Report report;
  testing::internal::CaptureStdout();
  EXPECT_EQ(purge(a, b.lane->rx_token(), report), mlx5::kStatusPutInDoubt);
  EXPECT_NE(testing::internal::GetCapturedStdout().find("UCX_FAILOVER_MODE=sw"), std::string::npos);
  EXPECT_EQ(report, Report{});
  a.lane.reset();
  EXPECT_EQ(put.done.statuses, Statuses{UCS_ERR_CANCELED});
}

TEST_P(SwLaneTest, NeedsNoPsn) {
  softnic::set_psn_query(1, softnic::PsnQuery::kStale);
  ASSERT_TRUE(a.send("delivered"));
  run();
  ASSERT_TRUE(a.send("lost"));
  invalidate(a, b);
  EXPECT_EQ(purge(a, b), (Report{{Kind::kFrame, "lost"}}));
}

TEST_P(SwLaneTest, BulkDataWaitsForThePeersSoftwareAndForTheCard) {
  Transfer bulk(100, *here, *there);
  ASSERT_TRUE(bulk.send_bulk(a, 1, 0));
  softnic::run_until_quiet();
  here->poll();
  EXPECT_EQ(bulk.done.statuses.size(), 0);
  run();
  EXPECT_EQ(bulk.done.statuses.size(), 1);

  softnic::drop_acks_from(1);
  ASSERT_TRUE(bulk.send_bulk(a, 2, 0));
  run();
  EXPECT_EQ(bulk.done.statuses.size(), 1);
  softnic::clear_drop_rules();
  softnic::advance_clock(std::chrono::seconds(2));
  run();
  EXPECT_EQ(bulk.done.statuses, Statuses(2, UCS_OK));
}

INSTANTIATE_TEST_SUITE_P(, LaneTest,
                         testing::Values(kTokenRoce, kTokenInfiniBand, kSwRoce, kVerbsRoce,
                                         kVerbsInfiniBand, kVerbsToMlx5, kMlx5ToVerbs),
                         name_of);
INSTANTIATE_TEST_SUITE_P(, TokenLaneTest, testing::Values(kTokenRoce), name_of);
INSTANTIATE_TEST_SUITE_P(, SwLaneTest, testing::Values(kSwRoce, kVerbsRoce), name_of);

}  // namespace
}  // namespace ucxft::test
