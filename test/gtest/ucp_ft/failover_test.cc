#include <random>
#include <set>

#include "world.h"

namespace ucxft::ft::test {
namespace {

using State = LaneSlot::State;
using Type = ControlMessage::Type;

// A world whose lanes are all up, with traffic in flight both ways.
class Busy : public World {
 public:
  explicit Busy(const Options& options = {}) : World(options) {
    EXPECT_TRUE(settle());
    history.clear();
    load();
  }

  void load() {
    a.post(200);
    b.post(200);
    run(1ms);
  }
  bool settle() {
    return run_until([&] { return all_healthy(); });
  }
  void set_carrier(Side& side, uint8_t rail, bool up) {
    side.carrier_lost[rail] = !up;
    side.deadline = now;
  }
};

TEST(TokenExchange, ReplaysExactlyWhatWasNotDelivered) {
  for (const int breaker : {0, 1}) {
    Busy world;
    (breaker == 0 ? world.a : world.b).break_lane(0);
    ASSERT_TRUE(world.drain());
    EXPECT_GT(world.a.replayed, 0U);
    EXPECT_GT(world.b.replayed, 0U);
    EXPECT_EQ(world.a.causes, std::vector<std::string>{breaker == 0 ? "reset" : "peer: reset"});
    EXPECT_GT(world.count(breaker, Type::kAck), 0U);
  }
}

TEST(TokenExchange, TheReplyWaitsForTheInvalidation) {
  Busy world;
  world.b.finishes_invalidation = world.b.polls = false;
  world.run(1ms);
  world.a.break_lane(0);
  world.run(50ms);
  EXPECT_EQ(world.b.state(0), State::kInvalidating);
  EXPECT_EQ(world.a.state(0), State::kHeld);
  EXPECT_EQ(world.count(1, Type::kLanesAddrReply), 0U);
  EXPECT_EQ(world.a.ordered_rail(), -1) << "newer operations must wait";

  // The frames that b had not polled are counted by its token, so they must not be replayed.
  const uint64_t before = world.b.delivered;
  world.b.finishes_invalidation = true;
  world.advance();
  EXPECT_GT(world.b.delivered, before);
  world.b.polls = true;
  EXPECT_TRUE(world.drain());
}

TEST(TokenExchange, CrossedRequestsPurgeEachSideOnce) {
  Busy world;
  world.drops = [](const Sent&) { return true; };
  world.a.break_lane(0);
  world.b.break_lane(0);
  world.run(1ms);
  ASSERT_EQ(world.a.state(0), State::kHeld);
  ASSERT_EQ(world.b.state(0), State::kHeld);
  world.drops = [](const Sent&) { return false; };
  world.b.mailbox.push_back(world.history.front());
  world.a.mailbox.push_back(world.history.back());
  ASSERT_TRUE(world.drain());
  EXPECT_TRUE(world.settle());
  EXPECT_EQ(world.a.causes, std::vector<std::string>{"reset"});
  EXPECT_EQ(world.b.causes, std::vector<std::string>{"reset"});
}

TEST(TokenExchange, ARepeatedRequestGetsTheSameToken) {
  Busy world;
  world.drops = [](const Sent& sent) { return sent.message.type == Type::kLanesAddrReply; };
  world.a.break_lane(0);
  world.run(30ms);
  std::set<RxToken> tokens;
  for (const Sent& sent : world.history) {
    if (sent.message.type == Type::kLanesAddrReply) {
      tokens.insert(sent.message.token);
    }
  }
  EXPECT_GT(world.count(1, Type::kLanesAddrReply), 4U);
  EXPECT_EQ(tokens.size(), 1U);
}

TEST(TokenExchange, ReplayWaitsForNeitherAckNorRebuild) {
  Busy world;
  world.drops = [](const Sent& sent) {
    return sent.message.type == Type::kAck || sent.message.type == Type::kPong;
  };
  world.b.finishes_invalidation = true;
  world.a.break_lane(0);
  ASSERT_TRUE(world.drain());
  EXPECT_GT(world.b.replayed, 0U);
  EXPECT_FALSE(world.all_healthy());
}

TEST(TokenExchange, StaleMessagesLeaveALaterGenerationAlone) {
  Busy world;
  for (Side* side : {&world.a, &world.b}) {
    side->break_lane(0);
    ASSERT_TRUE(world.drain());
    ASSERT_TRUE(world.settle());
    world.load();
  }
  for (const Sent& sent : std::vector(world.history)) {
    (sent.from == 0 ? world.b : world.a).mailbox.push_back(sent);
  }
  ASSERT_TRUE(world.drain());
  EXPECT_EQ(world.a.causes.size(), 2U);
  EXPECT_TRUE(world.all_healthy());
}

TEST(TokenExchange, RequestIdsWrap) {
  Busy world({.first_request = RequestId(65530)});
  for (int i = 0; i < 6; ++i) {
    (i % 2 == 0 ? world.a : world.b).break_lane(world.a.ordered_rail());
    ASSERT_TRUE(world.drain());
    ASSERT_TRUE(world.settle());
    world.load();
  }
  std::set<uint16_t> ids;
  for (const Sent& sent : world.history) {
    if (sent.message.type == Type::kLanesAddr && sent.from == 0) {
      ids.insert(sent.message.id);
    }
  }
  EXPECT_GT(*ids.rbegin(), 65530);
  EXPECT_LT(*ids.begin(), 10);
}

TEST(Traps, APurgedLaneWithNoReplacementIsNotHeld) {
  Busy world;
  world.b.can_create = false;
  world.a.break_lane(0);
  ASSERT_TRUE(world.drain());
  EXPECT_FALSE(world.a.lanes.contains(lane_id(0, 0)));
  world.run(3s);
  EXPECT_GT(world.count(0, Type::kLanesAddr, ControlMessage::kHasAddress), 0U);
  EXPECT_LT(world.count(0, Type::kLanesAddr, ControlMessage::kHasAddress), 60U) << "rate-limited";
  world.b.can_create = true;
  EXPECT_TRUE(world.settle());
}

TEST(Traps, ALaneWhoseInvalidationFailsStillFailsOver) {
  Busy world;
  world.a.finishes_invalidation = world.b.finishes_invalidation = false;
  world.a.break_lane(0);
  ASSERT_TRUE(world.drain());
  EXPECT_GE(world.a.last_pause, kInvalidationTimeout);
}

TEST(Traps, ALaneMayFailBeforeItConnects) {
  for (const Type lost : {Type::kLanesAddr, Type::kLanesAddrReply}) {
    World world({});
    world.drops = [&](const Sent& sent) {
      return sent.message.type == lost && sent.message.has(ControlMessage::kHasAddress) &&
             sent.message.generation == 1;
    };
    world.a.post(10);
    ASSERT_TRUE(world.drain());
    EXPECT_EQ(world.a.failover->ordered()->slot().generation(), Generation(2));
    EXPECT_TRUE(world.a.causes.empty()) << "it carried nothing, so nothing failed over";
  }
}

TEST(Traps, AFailureDuringReplayGoesAheadOfTheRest) {
  Busy world({.rails = 3});
  world.a.break_lane(0);
  ASSERT_TRUE(world.run_until([&] { return world.a.ordered_rail() == 1; }));
  const size_t first = world.a.replayed;
  world.a.break_lane(1);
  ASSERT_TRUE(world.drain());
  EXPECT_GT(first, 0U);
  EXPECT_GT(world.a.replayed, first);
}

TEST(Traps, AReplayErrorOrABadTokenFailsThePeerAtBothEnds) {
  for (const ucs_status_t expected : {UCS_ERR_NO_MEMORY, UCS_ERR_OUT_OF_RANGE}) {
    Busy world;
    world.a.replay_status = UCS_ERR_NO_MEMORY;
    world.b.corrupts_tokens = expected == UCS_ERR_OUT_OF_RANGE;
    world.a.break_lane(0);
    ASSERT_TRUE(world.run_until([&] { return world.a.gone && world.b.gone; }));
    EXPECT_EQ(world.a.gone, expected);
    EXPECT_EQ(world.b.gone, UCS_ERR_CONNECTION_RESET);
    EXPECT_EQ(world.b.gone_cause,
              "it gave up on us: delivery on a failed lane could not be decided");
  }
}

TEST(Detection, ALostCarrierIsToldToThePeer) {
  Busy world;
  world.set_carrier(world.b, 0, false);
  ASSERT_TRUE(world.drain());
  EXPECT_EQ(world.a.causes, std::vector<std::string>{"peer: carrier lost"});
  EXPECT_LT(world.b.last_pause, 3ms);
}

TEST(Detection, FindsHolesInEitherDirection) {
  for (const auto& [data, acks] : {std::pair(true, true), {true, false}, {false, true}}) {
    Busy world;
    ASSERT_TRUE(world.drain());
    world.a.output_lost[0] = data;
    world.b.output_lost[0] = acks;
    world.a.post(100);
    ASSERT_TRUE(world.drain());
    EXPECT_EQ(world.a.causes, std::vector<std::string>{"silent hole"});
    EXPECT_LT(world.a.last_pause, 15ms);
  }
}

TEST(Detection, AStoppedPeerIsWaitedFor) {
  Busy world;
  world.b.stopped = true;
  world.cut(0);
  world.run(20s);
  EXPECT_EQ(world.a.state(0), State::kHealthy);
  EXPECT_EQ(world.a.outage_logs, 1U);
  world.cut(0, false);
  world.b.stopped = false;
  ASSERT_TRUE(world.drain());
  EXPECT_TRUE(world.a.causes.empty());
}

TEST(Detection, ASlowLaneIsKept) {
  HoleDetector detector;
  Time now(1h);
  unsigned queries = 0;
  for (uint64_t arrived = 0; arrived < 1000; ++arrived, now += 1ms) {
    if (const auto id = detector.sample({.busy = true}, 3ms, now)) {
      detector.on_answer(*id, arrived, false, now);
      ++queries;
    }
    ASSERT_FALSE(detector.is_hole());
  }
  EXPECT_GT(queries, 10U);
}

TEST(Detection, ALaneWhosePathAnswersGetsMorePatience) {
  HoleDetector detector;
  const Time start(1h);
  Time now = start;
  for (; !detector.is_hole() && now < start + 2s; now += 1ms) {
    if (const auto id = detector.sample({.busy = true}, 3ms, now)) {
      detector.on_answer(*id, 7, false, now);
      detector.on_answer(*id, 7, true, now);
    }
  }
  EXPECT_TRUE(detector.is_hole());
  EXPECT_GE(now - start, kLivePathPatience);
}

TEST(Detection, FalseAlarmsAddPatienceAndCalmRemovesIt) {
  Patience patience(3ms);
  const Time now(1h);
  for (int i = 0; i < 10; ++i) {
    patience.on_false_alarm(now);
  }
  EXPECT_EQ(patience.at(now), 48ms);
  EXPECT_EQ(patience.at(now + kCalmPeriod), 3ms);
}

// Rail 0's control messages take `delay` each way, and its lane can stand still beside them.
class SlowRail : public World {
 public:
  explicit SlowRail(Duration first_delay) : World({}), delay(first_delay) {
    drops = [](const Sent& sent) { return sent.path == lane_id(0, 0); };
    pass(2s);
    EXPECT_EQ(a.ordered_rail(), 0);
  }

  void pass(Duration length) {
    static_cast<void>(run_until(
        [&] {
          for (const Sent& sent : std::exchange(history, {})) {
            if (drops(sent) && !dead) {
              in_flight_.emplace_back(now + delay, sent);
            }
          }
          for (; !in_flight_.empty() && in_flight_.front().first <= now; in_flight_.pop_front()) {
            const Sent& sent = in_flight_.front().second;
            (sent.from == 0 ? b : a).mailbox.push_back(sent);
          }
          return false;
        },
        length));
  }

  void stall(Duration length) {
    cut(0);
    a.post(10);
    pass(length);
    cut(0, false);
    pass(1s);
  }

  Duration delay;
  bool dead = false;

 private:
  std::deque<std::pair<Time, Sent>> in_flight_;
};

TEST(Detection, ALongRoundTripIsNoHoleUntilItStaysOut) {
  SlowRail world(20ms);
  world.stall(40ms);
  EXPECT_TRUE(world.a.causes.empty());
  world.dead = true;
  world.stall(200ms);
  EXPECT_EQ(world.a.causes, std::vector<std::string>{"silent hole"});
}

TEST(Detection, AQueueCausesOneFalseAlarmAndIsForgottenOnceItHasGone) {
  SlowRail world(0ms);
  world.delay = 40ms;
  for (int round = 0; round < 4; ++round) {
    world.stall(80ms);
  }
  EXPECT_EQ(world.a.causes.size(), 1U);
  world.delay = 0ms;
  world.stall(1ms);
  world.pass(kCalmPeriod);
  world.dead = true;
  world.stall(20ms);
  EXPECT_EQ(world.a.causes.size(), 2U);
  EXPECT_LT(world.a.last_pause, 15ms);
}

TEST(Outage, IsLoggedWhileThePeerIsHeardButDoesNotHearUs) {
  Busy world({.rails = 3});
  ASSERT_TRUE(world.drain());
  world.drops = [](const Sent& sent) { return sent.from == 0; };
  world.b.break_lane(0);
  world.a.break_lane(1);
  world.run(2s);
  EXPECT_EQ(world.a.state(1), State::kHeld);
  EXPECT_EQ(world.a.outage_logs, 1U);
}

TEST(TokenExchange, ItsMessagesGrowLinearlyWithThePaths) {
  constexpr uint8_t kRails = 8;
  Busy world({.rails = kRails});
  world.a.break_lane(0);
  world.run(10ms);
  EXPECT_EQ(world.a.causes.size(), 1U);
  EXPECT_LE(world.count(0, Type::kAck), 2 * kRails);
}

TEST(Outage, OperationsWaitAndGoOnWhenAnyPathReturns) {
  for (const uint8_t returning : {0, 1}) {
    Busy world;
    world.cut(0);
    world.cut(1);
    world.run(40s);
    EXPECT_EQ(world.a.outage_logs, 2U);
    EXPECT_FALSE(world.a.gone);
    world.cut(returning, false);
    EXPECT_TRUE(world.drain(1s));
  }
}

TEST(Outage, EndsAtTheTimeout) {
  Busy world;
  world.set_carrier(world.a, 0, false);
  world.set_carrier(world.a, 1, false);
  world.run(59s);
  EXPECT_FALSE(world.a.gone);
  world.run(2s);
  EXPECT_EQ(world.a.gone, UCS_ERR_ENDPOINT_TIMEOUT);
  EXPECT_EQ(world.b.gone, UCS_ERR_ENDPOINT_TIMEOUT);
}

TEST(Outage, ACrossedPairIsFound) {
  Busy world({.crossed_pairs = true});
  EXPECT_EQ(world.a.lanes.size(), 2U);
  world.set_carrier(world.a, 0, false);
  world.set_carrier(world.b, 1, false);
  ASSERT_TRUE(world.drain());
  EXPECT_EQ(world.a.failover->ordered()->path().id, lane_id(1, 0));
}

TEST(Outage, OnlySustainedRefusalMeansThatThePeerIsGone) {
  Busy world;
  world.b.stopped = true;
  world.a.break_lane(0);
  world.a.break_lane(1);
  for (int refusal = 0; refusal < 2; ++refusal) {
    world.run(kSustainedRefusal);
    EXPECT_FALSE(world.a.gone);
    world.a.failover->on_refused(lane_id(0, 0), world.now);
    world.a.deadline = world.now;
  }
  world.run(5ms);
  EXPECT_EQ(world.a.gone, UCS_ERR_CONNECTION_RESET);
}

TEST(Goodbye, ArrivesOverTheRailThatWorks) {
  Busy world;
  ASSERT_TRUE(world.drain());
  world.cut(0);
  world.a.failover->say_goodbye(world.now);
  world.a.deadline = world.now;
  world.run(5ms);
  EXPECT_EQ(world.a.gone, UCS_OK);
  EXPECT_EQ(world.b.gone, UCS_OK);
}

TEST(Failback, TakesLongerWithEachFlapAndStaysUnderASecond) {
  Busy world;
  std::vector<Duration> waits;
  for (unsigned flap = 0; flap < 8; ++flap) {
    world.set_carrier(world.a, 0, false);
    ASSERT_TRUE(world.drain());
    world.run(5s);
    world.set_carrier(world.a, 0, true);
    const Time healed = world.now;
    ASSERT_TRUE(
        world.run_until([&] { return world.all_healthy() && world.a.ordered_rail() == 0; }));
    waits.push_back(world.now - healed);
    world.load();
  }
  EXPECT_EQ(world.a.recoveries, 8U);
  EXPECT_LT(waits.front(), 200ms);
  EXPECT_GE(waits.back(), kLongestHoldDown);
  EXPECT_LT(waits.back(), 1s);
}

TEST(Failback, OrderMovesOnlyWhenThePeersSoftwareHasEverything) {
  Busy world;
  world.a.break_lane(0);
  ASSERT_TRUE(world.drain());
  ASSERT_EQ(world.a.ordered_rail(), 1);
  world.b.polls = false;
  world.a.post(10);
  world.run(2s);
  ASSERT_EQ(world.a.state(0), State::kHealthy);
  EXPECT_TRUE(world.a.failover->idle()) << "the card has acknowledged it all";
  EXPECT_EQ(world.a.ordered_rail(), -1);
  world.b.polls = true;
  world.a.post(10);
  ASSERT_TRUE(world.drain());
  EXPECT_EQ(world.a.ordered_rail(), 0);
}

TEST(Selection, AvoidsTheFailedCardAndThenPrefersSpeedAndLocality) {
  // Rails 0 and 1 are one card. Rail 2 is far, and rail 3 is slow.
  Busy world({.rails = 4, .describe = [](Path& path) {
                path.local_domain = path.remote_domain = std::max<int>(path.local_rail, 1);
                path.far = path.local_rail == 2;
                path.megabits = path.local_rail == 3 ? 1000 : 100'000;
              }});
  EXPECT_EQ(world.a.failover->bulk().size(), 3U);
  ASSERT_EQ(world.a.ordered_rail(), 0);
  world.set_carrier(world.a, 0, false);
  ASSERT_TRUE(world.drain());
  EXPECT_EQ(world.a.ordered_rail(), 2);
  world.run(1s);
  EXPECT_EQ(world.a.ordered_rail(), 1);
}

TEST(Selection, AFarSlowerRailGetsNoBulkDataEvenWhileTheFastCardIsAvoided) {
  Busy world({.rails = 3, .describe = [](Path& path) {
                path.local_domain = path.remote_domain = path.local_rail / 2;
                path.megabits = path.local_rail == 2 ? 1000 : 100'000;
              }});
  world.set_carrier(world.a, 0, false);
  ASSERT_TRUE(world.drain());
  ASSERT_EQ(world.a.ordered_rail(), 2);
  ASSERT_EQ(world.a.failover->bulk().size(), 1U);
  EXPECT_EQ(world.a.failover->bulk()[0]->path().local_rail, 1);
}

TEST(Selection, ABackupWaitsForTheOthersToConnectOrToBeOverdue) {
  World world({.describe = [](Path& path) {
    path.duty = path.local_rail == 0 ? Duty::kBackup : Duty::kActive;
  }});
  world.cut(1);
  world.a.post(1);
  world.run(kFirstContact / 2);
  ASSERT_EQ(world.a.state(0), State::kHealthy);
  EXPECT_EQ(world.b.delivered, 0U);
  ASSERT_TRUE(world.drain());
  EXPECT_EQ(world.a.ordered_rail(), 0);
  world.cut(1, false);
  world.run(2s);
  EXPECT_EQ(world.a.ordered_rail(), 1);
  EXPECT_EQ(world.a.failover->bulk().size(), 1U);
}

TEST(Selection, FallsFromRdmaToTcpAndReturns) {
  Busy world({.describe = [](Path& path) {
    path.kind = path.local_rail == 1 ? RailKind::kRdma : RailKind::kTcp;
  }});
  ASSERT_TRUE(world.drain());
  EXPECT_EQ(world.a.ordered_rail(), 1);
  EXPECT_EQ(world.a.failover->bulk().size(), 1U);
  world.load();
  world.a.break_lane(1);
  ASSERT_TRUE(world.drain());
  EXPECT_EQ(world.a.ordered_rail(), 0);
  world.run(1s);
  EXPECT_EQ(world.a.ordered_rail(), 1);
}

TEST(RandomFailures, NothingIsLostRepeatedOrReordered) {
  size_t failovers = 0;
  size_t replayed = 0;
  for (unsigned seed = 0; seed < 140 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937 random(seed);
    Busy world({.rails = static_cast<uint8_t>(2 + seed % 7),
                .first_request = RequestId(65500),
                .crossed_pairs = seed % 7 < 2});
    world.drops = [&](const Sent&) { return random() % 4 == 0; };
    for (int event = 0; event < 120; ++event) {
      Side& side = random() % 2 == 0 ? world.a : world.b;
      const uint8_t rail =
          random() % 2 == 0 ? std::max(side.ordered_rail(), 0) : random() % world.rails;
      const bool bad = random() % 3 == 0;
      switch (random() % 7) {
        case 0:
          side.break_lane(rail);
          break;
        case 1:
          world.set_carrier(side, rail, !bad);
          break;
        case 2:
          side.output_lost[rail] = bad;
          break;
        case 3:
          side.finishes_invalidation = !bad;
          break;
        case 4:
          side.stopped = bad;
          break;
        case 5:
          side.can_create = !bad;
          break;
        default:  // a message from the past
          if (!world.history.empty()) {
            const Sent sent = world.history[random() % world.history.size()];
            (sent.from == 0 ? world.b : world.a).mailbox.push_back(sent);
          }
      }
      side.post(random() % 40);
      world.run(World::kStep * (1 << random() % 7));
    }

    // One path is enough to finish, and in the end every lane comes back.
    for (uint8_t healed = 0; healed < world.rails; ++healed) {
      const uint8_t rail = (seed + healed) % world.rails;
      for (Side* side : {&world.a, &world.b}) {
        side->stopped = side->output_lost[rail] = false;
        side->can_create = true;
        world.set_carrier(*side, rail, true);
      }
      ASSERT_TRUE(world.drain(10s));
    }
    EXPECT_TRUE(world.run_until([&] { return world.all_healthy(); }, 10s));
    EXPECT_FALSE(world.a.gone || world.b.gone);
    failovers += world.a.causes.size();
    replayed += world.a.replayed + world.b.replayed;
  }
  EXPECT_GT(failovers, 500U);
  EXPECT_GT(replayed, 2000U);
}

}  // namespace
}  // namespace ucxft::ft::test
