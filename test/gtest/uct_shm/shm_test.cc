// Shared memory against the lane and rail contracts, over posix and sysv.

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <list>
#include <random>
#include <thread>

#include "gtest/common/operations.h"
#include "gtest/common/pattern.h"
#include "gtest/uct_shm/side.h"

namespace ucxft::test {
namespace {

using namespace std::chrono_literals;

class ShmTest : public testing::TestWithParam<const char*> {
 protected:
  ShmTest() { connect(a, b); }

  Done done;
  std::unique_ptr<Device> device = open({GetParam(), "cma"});
  Side a{*device};
  Side b{*device};
};

TEST(ShmDeviceTest, IsPosixOrElseSysv) {
  EXPECT_EQ(open({"sysv", "posix"})->info().transport, "posix");
  EXPECT_EQ(open({"sysv"})->info().transport, "sysv");
  EXPECT_EQ(open({"sysv"})->info().name, "memory");
  EXPECT_EQ(open({"cma"}), nullptr);
}

TEST_P(ShmTest, ReachesOnlyItsOwnKindOnItsOwnHost) {
  const auto other_device = open({device->info().transport == "posix" ? "sysv" : "posix"});
  const Side other(*other_device);
  EXPECT_EQ(a.rail->reach(b.rail->address(), true), Reach::kSameSubnet);
  EXPECT_EQ(a.rail->reach(b.rail->address(), false), Reach::kNone);
  EXPECT_EQ(a.rail->reach(other.rail->address(), true), Reach::kNone);
  EXPECT_EQ(a.rail->reach({}, true), Reach::kNone);
  EXPECT_ANY_THROW(a.create_lane(other.rail->address()));
}

TEST_P(ShmTest, CarriesControlMessagesAndFramesOfEverySize) {
  Frames sent;
  for (const size_t size : {size_t{1}, size_t{92}, size_t{93}, size_t{300}, kMaxFrame}) {
    const std::string& frame = sent.emplace_back(pattern(size, size));
    ASSERT_TRUE(a.lane->send(bytes(frame).first(size / 3), bytes(frame).subspan(size / 3), false));
  }
  a.rail->send_control(b.rail->address(), bytes(pattern(kMaxControlMessage, 0)), true);
  EXPECT_FALSE(a.lane->progress().busy);
  b.run();
  EXPECT_EQ(b.frames, sent);
  EXPECT_EQ(b.control, Frames{pattern(kMaxControlMessage, 0)});
  EXPECT_EQ(b.lane->progress().received, a.lane->progress().sent);
}

TEST_P(ShmTest, AFullFifoRefusesAndAsksForTicks) {
  const Time now = Clock::now();
  EXPECT_GT(a.rail->tick(now), now + 100ms);
  const Frames sent = a.fill();
  a.rail->send_control(b.rail->address(), bytes("dropped"), false);
  EXPECT_EQ(a.rail->tick(now), now);
  b.run();
  a.run();
  EXPECT_EQ(b.frames, sent);
  EXPECT_EQ(b.control.size() + a.refused.size(), 0);
  EXPECT_TRUE(a.send("room"));
  EXPECT_GT(a.rail->tick(now + 1ms), now + 100ms);
}

TEST_P(ShmTest, ARingKeepsTheOrderOfEverySizeLapAfterLap) {
  ASSERT_TRUE(move_to_ring(a, b));
  std::mt19937 random(std::strlen(GetParam()));
  Frames sent;
  for (size_t total = 0, refusals = 0; total < (8U << 20) || refusals < 3;) {
    // With no zero in it, stale payload would pass for a record's first word.
    const std::string frame = pattern(1 + random() % (random() % 4 == 0 ? kMaxFrame : 130), total);
    if (a.send(frame)) {
      total += sent.emplace_back(frame).size();
    } else {
      ++refusals;
      b.run();
    }
    if (random() % (total / 500'000 % 2 == 0 ? 3 : 3000) == 0) {
      (random() % 2 == 0 ? a : b).rail->poll();
    }
  }
  for (Side* side : {&b, &a, &b}) {
    side->run();
  }
  EXPECT_TRUE(b.frames == sent);
}

TEST_P(ShmTest, AControlMessageFollowsWhatIsInTheRing) {
  ASSERT_TRUE(move_to_ring(a, b));
  const Frames sent = a.fill();
  a.run();
  a.rail->send_control(b.rail->address(), bytes("goodbye"), false);
  while (b.control.empty()) {
    ASSERT_GT(b.rail->poll(), 0);
  }
  EXPECT_GT(sent.size(), 300);
  EXPECT_EQ(b.frames, sent);
}

TEST_P(ShmTest, AWriteToARingWakesItsReaderOnce) {
  ASSERT_TRUE(move_to_ring(a, b));
  for (int sleep = 0; sleep < 3; ++sleep) {
    ASSERT_TRUE(b.rail->arm() || b.rail->arm());
    ASSERT_FALSE(b.woken());
    ASSERT_TRUE(a.send("wake"));
    EXPECT_TRUE(b.woken());
    EXPECT_FALSE(b.rail->arm());
    b.run();
  }
  EXPECT_EQ(b.frames, Frames(3, "wake"));
}

TEST_P(ShmTest, ARingThatWasOfferedOutlivesItsLaneUntilTheNeighbourIsGone) {
  for (int frame = 0; frame < 40; ++frame) {
    ASSERT_TRUE(a.send("warm"));
  }
  b.run();
  const size_t with_ring = mapped_segments();
  b.lane.reset();
  EXPECT_EQ(mapped_segments(), with_ring);
  a.run();
  EXPECT_EQ(mapped_segments(), with_ring + 1);
  a.lane.reset();
  a.rail.reset();
  b.rail->tick(Clock::now());
  const size_t with_b_alone = mapped_segments();
  b.rail.reset();
  const Side fresh(*device);
  EXPECT_EQ(mapped_segments(), with_b_alone);
}

TEST_P(ShmTest, WhatArrivesDuringAGetIsHeardBeforeItCompletes) {
  ASSERT_TRUE(move_to_ring(a, b));
  std::string source = "source";
  std::string target = source;
  ASSERT_TRUE(b.lane->get(writable(target), {}, {address_of(bytes(source))}, done));
  ASSERT_TRUE(a.send("other") && a.send("withdrawal"));
  b.rail->poll();
  EXPECT_EQ(done.statuses, Statuses{UCS_OK});
  EXPECT_EQ(b.frames, (Frames{"other", "withdrawal"}));
}

TEST_P(ShmTest, ARailHasSoManyRingsAndGetsThemBack) {
  std::list<Side> senders;
  std::list<Side> receivers;  // They share b's rail.
  const auto gets_a_ring = [&] {
    Side& from = senders.emplace_back(*device);
    Side& to = receivers.emplace_back(b.rail);
    connect(from, to);
    return move_to_ring(from, to);
  };
  for (int ring = 0; ring < 32; ++ring) {
    ASSERT_TRUE(gets_a_ring());
  }
  EXPECT_FALSE(gets_a_ring());
  receivers.pop_front();
  EXPECT_TRUE(gets_a_ring());
}

TEST_P(ShmTest, APollReadsOnOnlyWhileAStreamIsExpected) {
  ASSERT_TRUE(move_to_ring(a, b));
  for (int frame = 0; frame < 10; ++frame) {
    ASSERT_TRUE(a.send(pattern(3000)));
  }
  b.expects = false;
  for (size_t polls = 1; polls <= 3; ++polls) {
    b.rail->poll();
    EXPECT_EQ(b.frames.size(), polls);
  }
  b.expects = true;
  b.rail->poll();
  EXPECT_EQ(b.frames.size(), 10);
}

TEST_P(ShmTest, BulkDataCompletesAtThePoll) {
  const std::string data = pattern(a.lane->traits().max_bulk, 1);
  ASSERT_TRUE(a.lane->send_bulk({7, 0, data.size()}, bytes(data).data(), nullptr, done));
  ASSERT_TRUE(a.lane->send_bulk({0, 0, 5}, bytes(data).data() + 1, nullptr, done));
  EXPECT_EQ(done.statuses, Statuses{});
  EXPECT_TRUE(a.lane->progress().busy);
  EXPECT_FALSE(a.rail->arm());
  a.run();
  b.run();
  EXPECT_EQ(done.statuses, Statuses(2, UCS_OK));
  EXPECT_FALSE(a.lane->progress().busy);
  EXPECT_EQ(b.bulk, data);
  EXPECT_EQ(b.placed, (std::vector<uint64_t>{7, 0}));
}

TEST_P(ShmTest, GetsWithinAWindowAndABadAddressFailsThatGetAlone) {
  const std::string source = pattern(a.lane->traits().max_get, 1);
  std::string target(source.size(), 0);
  const auto keys = device->register_memory(bytes(target), true);
  ASSERT_TRUE(keys && a.lane->get(writable(target).first(8), *keys, {8}, done));
  ASSERT_TRUE(a.lane->get(writable(target), *keys, {address_of(bytes(source))}, done));
  EXPECT_FALSE(a.lane->get(writable(target), *keys, {address_of(bytes(source))}, done));
  EXPECT_EQ(done.statuses, Statuses{});
  a.run();
  EXPECT_EQ(done.statuses, (Statuses{UCS_ERR_IO_ERROR, UCS_OK}));
  EXPECT_TRUE(target == source);

  ASSERT_TRUE(a.lane->get(writable(target), *keys, {address_of(bytes(source))}, done));
  a.lane.reset();
  EXPECT_EQ(done.statuses.back(), UCS_ERR_CANCELED);
}

TEST_P(ShmTest, CannotGetUnlessBothEndsHaveCma) {
  const auto plain = open({GetParam()});
  Side other(*plain);
  connect(a, other);
  EXPECT_EQ(plain->register_memory(bytes(a.bulk), true), nullptr);
  EXPECT_EQ(a.lane->traits().max_get + other.lane->traits().max_get, 0);
}

TEST_P(ShmTest, LosesNoFrameOfALaneThatOneEndHasGivenUp) {
  a.create_lane(b.rail->address());
  ASSERT_TRUE(b.send("for the destroyed lane"));
  b.create_lane(a.rail->address());
  b.lane->connect(a.lane->address());
  EXPECT_FALSE(a.send("not connected"));
  a.lane->invalidate();
  a.run();
  EXPECT_EQ(a.last_event_state, State::kInvalidated);
  ASSERT_TRUE(b.send("late"));
  a.run();
  EXPECT_EQ(a.frames, Frames{"late"});
}

TEST_P(ShmTest, AClosedRailBreaksItsLanesAndRefuses) {
  const RailAddress closed = b.rail->address();
  b.lane.reset();
  b.rail.reset();
  const Side successor(*device);  // It gets the same file descriptors.
  a.rail->send_control(closed, bytes("ping"), false);
  EXPECT_EQ(a.last_event_state, State::kBroken);
  EXPECT_FALSE(a.rail->arm());
  a.run();
  EXPECT_EQ(a.refused, Frames{"ping"});
  EXPECT_EQ(a.rail->tick(Clock::now()), kNever);
  EXPECT_EQ(successor.rail->poll(), 0);
}

size_t sysv_segments() {
  std::ifstream sysv("/proc/sysvipc/shm");
  return std::count(std::istreambuf_iterator<char>(sysv), {}, '\n');
}

TEST_P(ShmTest, AKilledPeersFramesArriveAndItLeavesNothingBehind) {
  const size_t segments_before = sysv_segments();
  const RailAddress parent = a.rail->address();
  const pid_t child = fork();
  if (child == 0) {
    // Control messages carry the addresses, as they do for the layer above.
    // UCT tries cma by reading the peer's stack over its own iovec, which ASan then follows.
    const auto without_cma = open({GetParam()});
    Side side(*without_cma);
    side.create_lane(parent);
    side.rail->send_control(parent, side.rail->address(), false);
    for (int wait = 0; wait < 3000 && side.control.empty(); ++wait) {
      std::this_thread::sleep_for(10ms);
      side.run();
    }
    LaneAddress remote{};
    copy_bytes(remote.data(), bytes(side.control.at(0)));
    side.lane->connect(remote);
    side.fill();
    raise(SIGKILL);
  }
  while (a.control.empty()) {
    ASSERT_TRUE(!a.rail->arm() || a.woken(30000));
    a.run();
  }
  RailAddress remote{};
  copy_bytes(remote.data(), bytes(a.control[0]));
  a.create_lane(remote);
  const Time start = Clock::now();
  const Time next_tick = a.rail->tick(start);
  a.rail->send_control(remote, a.lane->address(), false);
  siginfo_t zombie{};
  ASSERT_EQ(waitid(P_PID, child, &zombie, WEXITED | WNOWAIT), 0);

  EXPECT_LE(next_tick, start + 500ms);
  a.rail->tick(next_tick);
  EXPECT_EQ(a.last_event_state, State::kBroken);
  a.lane->invalidate();
  a.rail->poll();
  EXPECT_EQ(a.last_event_state, State::kInvalidated);
  ASSERT_GT(a.frames.size(), 200);
  EXPECT_EQ(a.frames.back(), pattern(a.frames.size(), a.frames.size() - 1));
  EXPECT_EQ(a.rail->poll(), 0);
  waitpid(child, nullptr, 0);
  a.lane.reset();
  EXPECT_EQ(sysv_segments(), segments_before);
}

TEST(ShmDeviceTest, PosixSegmentsHaveNoNameThatCouldOutliveTheProcess) {
  const auto device = open({"posix"});
  const Side side(*device);
  const auto block = device->allocate(nullptr, 1);
  std::ifstream maps("/proc/self/maps");
  size_t segments = 0;
  for (std::string line; std::getline(maps, line);) {
    if (line.find("/dev/shm/") != std::string::npos) {
      ++segments;
      EXPECT_TRUE(line.ends_with("(deleted)")) << line;
    }
  }
  EXPECT_GT(segments, 1);
}

// As keepers would: each side sleeps on its Poller between the turns of a ping-pong.
TEST_P(ShmTest, WakesThreadsThatSleepOnTheirPollers) {
  constexpr size_t kTurns = 500;
  const auto play = [](Side& side) {
    for (size_t turn = 1; turn <= kTurns; ++turn) {
      ASSERT_TRUE(side.send(pattern(turn, turn)));
      for (side.run(); side.frames.size() < turn; side.run()) {
        ASSERT_TRUE(!side.rail->arm() || side.woken(30000));
      }
    }
  };
  std::thread far_side([&] { play(b); });
  play(a);
  far_side.join();
  EXPECT_EQ(a.frames, b.frames);
  ASSERT_TRUE(a.rail->arm() || a.rail->arm());
  EXPECT_FALSE(a.woken());
}

TEST_P(ShmTest, AnAttachmentSharesAnAllocationAndOutlivesTheDevice) {
  auto other = open({GetParam()});
  auto block = device->allocate(nullptr, 10000);
  ASSERT_TRUE(block);
  EXPECT_EQ(text(block->memory), std::string(10000, 0));
  EXPECT_LE(block->key.size(), 128);
  const uint64_t start = address_of(block->memory);
  const auto view = other->attach(block->key, start + 5000, 5000);
  ASSERT_TRUE(view);

  EXPECT_EQ(other->attach(block->key, start + 5001, 5000), nullptr);
  EXPECT_EQ(other->attach(block->key, start - 1, 1), nullptr);
  EXPECT_EQ(other->attach(Bytes(block->key).first(block->key.size() - 1), start, 1), nullptr);
  block->key[0] ^= std::byte{1};
  EXPECT_EQ(other->attach(block->key, start, 1), nullptr);

  other.reset();
  copy_bytes(view->memory.data(), bytes("shared"));
  EXPECT_EQ(text(block->memory.subspan(5000, 6)), "shared");
}

TEST_P(ShmTest, AllocatesAtAFixedAddress) {
  constexpr size_t kSize = size_t{1} << 20;
  void* hole = mmap(nullptr, kSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  EXPECT_EQ(device->allocate(static_cast<char*>(hole) + 1, 100), nullptr);
  EXPECT_EQ(device->allocate(nullptr, 0), nullptr);
  const auto block = device->allocate(hole, kSize);
  ASSERT_TRUE(block);
  EXPECT_EQ(block->memory.data(), hole);
  EXPECT_EQ(block->memory.back(), std::byte{0});
}

INSTANTIATE_TEST_SUITE_P(, ShmTest, testing::Values("posix", "sysv"),
                         [](const auto& info) { return std::string(info.param); });

}  // namespace
}  // namespace ucxft::test
