// What a rail's lanes share, with either driver.

#include <arpa/inet.h>
#include <sys/mman.h>

#include <deque>

#include "common/error.h"
#include "gtest/uct_verbs/two_rails.h"
#include "uct_mlx5/receive_queue.h"
#include "uct_verbs/pinned_buffers.h"
#include "uct_verbs/queue_pair.h"
#include "uct_verbs/rc/message.h"

namespace ucxft::test {
namespace {

using softnic::LinkLayer;
using Strings = std::vector<std::string>;

TEST(ReachTest, FollowsFabricAndSubnetFromEitherEnd) {
  const auto port = [](verbs::Fabric fabric, const char* gid, uint8_t subnet_bits) {
    verbs::PortAddress address{.fabric = fabric, .subnet_bits = subnet_bits};
    inet_pton(AF_INET6, gid, address.gid.data());
    return address;
  };
  const auto expect = [](const verbs::PortAddress& one, const verbs::PortAddress& other,
                         Reach reach) {
    EXPECT_EQ(verbs::reach(one, other), reach);
    EXPECT_EQ(verbs::reach(other, one), reach);
  };
  using enum verbs::Fabric;
  const auto roce = port(kRoceV2, "::ffff:192.0.2.1", 121);
  expect(roce, port(kRoceV2, "::ffff:192.0.2.127", 121), Reach::kSameSubnet);
  expect(roce, port(kRoceV2, "::ffff:192.0.2.128", 120), Reach::kRouted);
  expect(roce, port(kRoceV2, "2001:db8::1", 64), Reach::kNone);
  expect(roce, port(kRoceV1, "::ffff:192.0.2.2", 121), Reach::kNone);
  const auto infiniband = port(kInfiniBand, "fe80::1", 64);
  expect(infiniband, port(kInfiniBand, "fe80::2", 64), Reach::kSameSubnet);
  expect(infiniband, port(kInfiniBand, "fe80:0:0:1::2", 64), Reach::kNone);
}

class RailTest : public testing::TestWithParam<Cards>, public TwoRails {
 protected:
  void SetUp() override { open(GetParam()); }

  const bool tokens = GetParam().tokens;
};

class SharedReceiveQueueTest : public RailTest {};

TEST_P(RailTest, CarriesControlMessages) {
  const std::string longest = pattern(kMaxControlMessage, 1);
  here->rail->send_control(there->rail->address(), bytes("short"), false);
  here->rail->send_control(there->rail->address(), bytes(longest), false);
  here->rail->send_control(there->rail->address(), bytes("padded"), true);
  ASSERT_TRUE(eventually([&] { return there->control.size() == 3; }));
  EXPECT_EQ(there->control, (Strings{"short", longest, "padded" + std::string(kMtu - 6, 0)}));

  // More than it has buffers for, and now with the address handle at hand.
  for (int count = 0; count < 300; ++count) {
    there->control.clear();
    here->rail->send_control(there->rail->address(), bytes(std::to_string(count)), false);
    softnic::run_until_quiet();
    ASSERT_TRUE(there->woken());
    there->poller.poll_all();
    ASSERT_EQ(there->control, Strings{std::to_string(count)});
  }

  // With the card standing still, the surplus is dropped.
  there->control.clear();
  for (int count = 0; count < 1000; ++count) {
    here->rail->send_control(there->rail->address(), bytes("flood"), false);
  }
  run();
  EXPECT_GT(there->control.size(), 0);
  EXPECT_LT(there->control.size(), 1000);
}

TEST_P(RailTest, RefusesAMalformedAddress) {
  EXPECT_NE(here->rail->reach(there->rail->address(), false), Reach::kNone);
  RailAddress garbage;
  garbage.fill(std::byte{0xff});
  for (const RailAddress& address : {RailAddress{}, garbage}) {
    End end;
    EXPECT_EQ(here->rail->reach(address, false), Reach::kNone);
    EXPECT_THROW(end.lane = here->rail->create_lane({address}, end), Error);
    here->rail->send_control(address, bytes("nowhere"), true);
    EXPECT_EQ(softnic::run_until_quiet(), 0);
  }
}

TEST_P(RailTest, EveryWorkerOfAPortHearsItsEvents) {
  Worker sibling(*devices[0]);
  for (const bool up : {false, true}) {
    softnic::set_port_up(0, up);
    run();
    EXPECT_TRUE(sibling.woken());
    sibling.poll();
  }
  EXPECT_EQ(here->ups, (std::vector{false, true}));
  EXPECT_EQ(sibling.ups, here->ups);
  EXPECT_TRUE(there->ups.empty());
}

TEST_P(RailTest, FollowsItsPortToANewGidOrLid) {
  const RailAddress old = here->rail->address();
  softnic::set_address(0, 0);
  run();
  EXPECT_EQ(here->rail->address(), old);
  softnic::set_address(0, GetParam().link_layer == LinkLayer::kRoce ? 0xc0000263 : 99);
  run();
  EXPECT_EQ(here->ups, (std::vector{false, true}));
  EXPECT_NE(here->rail->address(), old);
  End a;
  End b;
  connect(a, b, tokens);
}

TEST_P(SharedReceiveQueueTest, AQueuePairsEventReachesItsWorkerWhoeverReadsIt) {
  Worker sibling(*devices[0]);
  End a;
  End b;
  connect(a, b, tokens);
  a.lane->invalidate();
  softnic::run_until_quiet();
  sibling.poll();
  here->rail->poll();
  EXPECT_EQ(a.lane->state(), Lane::State::kInvalidating);
  here->poll();
  EXPECT_EQ(a.lane->state(), Lane::State::kInvalidated);
}

TEST_P(RailTest, ArmingWakesThePollerEveryTime) {
  End a;
  End b;
  connect(a, b, tokens);
  // More rounds than the card's two-bit count of events holds.
  for (int round = 0; round < 6; ++round) {
    ASSERT_TRUE(here->rail->arm() && there->rail->arm());
    Done done;
    ASSERT_TRUE(a.lane->send_bulk({1, 0, 1}, bytes("x").data(), nullptr, done));
    EXPECT_FALSE(here->woken() || there->woken());
    softnic::run_until_quiet();
    EXPECT_TRUE(here->woken());
    EXPECT_TRUE(there->woken());
    EXPECT_FALSE(here->rail->arm());
    EXPECT_FALSE(there->rail->arm());
    run();
    EXPECT_EQ(done.statuses, Statuses{UCS_OK});
  }
}

TEST_P(RailTest, ArmingSendsWhatWasGathered) {
  End a;
  End b;
  connect(a, b, tokens);
  ASSERT_TRUE(a.lane->send(bytes("gathered"), {}, true));
  ASSERT_TRUE(here->rail->arm());
  softnic::run_until_quiet();
  there->poll();
  EXPECT_EQ(b.frames, Strings{"gathered"});
}

TEST_P(RailTest, ADestroyedLanesMessagesReturnTheirBuffersAndReachNobody) {
  End a;
  End b;
  for (size_t stranded = 0; stranded < 2 * mlx5::ReceiveQueue::kPosted;) {
    connect(a, b, tokens);
    while (a.send("stale")) {
      ++stranded;
    }
    here->poll();
    softnic::run_until_quiet();
    a.lane.reset();
    b.lane.reset();
    ASSERT_FALSE(HasFailure());
  }
  connect(a, b, tokens);
  ASSERT_TRUE(a.send("fresh"));
  run();
  EXPECT_EQ(b.frames, Strings{"fresh"});
}

TEST_P(RailTest, HeldLanesDoNotStarveAHealthyOne) {
  const std::string frame = pattern(300, 1);
  std::deque<End> held;
  for (int lane = 0; lane < 12; ++lane) {
    End& from = held.emplace_back();
    End& to = held.emplace_back();
    connect(from, to, tokens);
    ASSERT_TRUE(from.send(frame));
    while (from.send(frame)) {
    }
    invalidate(from, to);
  }
  End a;
  End b;
  connect(a, b, tokens);
  for (int round = 0; round < 3; ++round) {
    const size_t before = b.frames.size();
    while (a.send(frame)) {
    }
    run();
    EXPECT_GT(b.frames.size(), before);
  }
}

TEST_P(SharedReceiveQueueTest, ManySendersOutrunOneReceiveQueueAndLoseNothing) {
  std::deque<End> senders(5);
  std::deque<End> receivers(5);
  for (size_t lane = 0; lane < senders.size(); ++lane) {
    connect(senders[lane], receivers[lane], lane % 2 == 0);
  }
  for (End& sender : senders) {
    while (sender.send("x")) {
    }
  }
  here->poll();
  softnic::run_until_quiet();
  run();
  EXPECT_LT(receivers.front().frames.size() + receivers.back().frames.size(),
            2 * verbs::Credits::kMaxWindow);
  softnic::advance_clock(std::chrono::milliseconds(10));
  run();
  for (const End& receiver : receivers) {
    EXPECT_EQ(receiver.frames, Strings(verbs::Credits::kMaxWindow, "x"));
  }
}

// A leader made of plain verbs, which sends whatever it is told to.
class FaultyPeer {
 public:
  FaultyPeer(Worker& worker, End& end, bool tokens)
      : port_(*verbs::Port::open(verbs::open_cards().at(0), 1, std::nullopt, {})),
        buffers_(port_.card(), 2, 2 * kMaxFrame),
        queue_(ibv_create_cq(port_.card().context(), 8, nullptr, nullptr, 0)) {
    ibv_qp_init_attr attributes{.send_cq = queue_.get(),
                                .recv_cq = queue_.get(),
                                .cap = {8, 1, 1, 1},
                                .qp_type = IBV_QPT_RC};
    qp_ = verbs::own(ibv_create_qp(port_.card().domain(), &attributes), "ibv_create_qp");
    const verbs::RcAddress local = verbs::prepare_rc(qp_.get(), port_);
    end.lane = worker.rail->create_lane(
        {.remote_rail = verbs::encode(verbs::ControlAddress{.port = port_.address(), .qpn = 2}),
         .tokens = tokens},
        end);
    end.lane->connect(verbs::encode(local));
    const verbs::RcAddress lane = verbs::decode_rc(end.lane->address());
    const verbs::PortAddress lane_port = verbs::decode(worker.rail->address())->port;
    verbs::start_receiving(qp_.get(), port_, local, lane, *port_.path_to(lane_port), kMtu);
    verbs::start_sending(qp_.get(), port_, local, lane);
  }

  void send(verbs::MessageKind kind, uint32_t grant, const std::string& payload) {
    copy_bytes(buffers_[0], bytes(payload));
    ibv_sge sge = buffers_.sge(0, payload.size());
    ibv_send_wr request{.sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND_WITH_IMM};
    request.imm_data = htonl(verbs::Immediate(kind, verbs::Credits::Grant(grant)).word());
    ibv_send_wr* refused = nullptr;
    ASSERT_EQ(ibv_post_send(qp_.get(), &request, &refused), 0);
    softnic::run_until_quiet();
  }

 private:
  verbs::Port port_;
  verbs::PinnedBuffers buffers_;
  verbs::Handle<ibv_cq> queue_;
  verbs::Handle<ibv_qp> qp_;
};

TEST_P(RailTest, AMalformedMessageBreaksItsLaneAlone) {
  using enum verbs::MessageKind;
  struct Case {
    bool greet;
    verbs::MessageKind kind;
    uint32_t grant;
    std::string payload;
    std::string cause;
  };
  std::string hello = text(bytes_of(verbs::Hello{.tokens = tokens}));
  hello.resize(kMtu);
  const std::string lying_bulk = text(bytes_of(BulkHeader{1, 0, 1 << 30})) + "data";
  End a;
  End b;
  connect(a, b, tokens);
  for (const Case& bad : std::vector<Case>{
           {false, kFrame, 0, "frame", "message before the hello"},
           {false, kHello, 0, "short", "hello with a wrong secret, lane or mode"},
           {true, kHello, 0, hello, "message of an unexpected kind"},
           {true, static_cast<verbs::MessageKind>(9), 0, "frame", "message of an unexpected kind"},
           {true, kFrame, 0, "", "empty frame"},
           {true, kFrame, 1, "frame", "grant for messages never sent"},
           {true, kFrame, 0, pattern(kMaxFrame + 1, 1), "local length error"},
           {true, kGrant, 0, "payload", "grant with a payload"},
           {true, kBulk, 0, "short", "bulk data of a wrong length"},
           {true, kBulk, 0, lying_bulk, "bulk data of a wrong length"}}) {
    End end;
    FaultyPeer peer(*there, end, tokens);
    if (bad.greet) {
      peer.send(kHello, 0, hello);
    }
    peer.send(bad.kind, bad.grant, bad.payload);
    peer.send(kFrame, 0, "after the gap");
    there->rail->poll();
    EXPECT_EQ(end.last_event_state, Lane::State::kBroken);
    EXPECT_EQ(end.lane->cause(), bad.cause);
    EXPECT_TRUE(end.frames.empty() && end.placed.empty());
  }
  ASSERT_TRUE(a.send("unharmed"));
  run();
  EXPECT_EQ(b.frames, Strings{"unharmed"});
}

INSTANTIATE_TEST_SUITE_P(, RailTest,
                         testing::Values(kTokenRoce, kTokenInfiniBand, kVerbsRoce,
                                         kVerbsInfiniBand),
                         name_of);
INSTANTIATE_TEST_SUITE_P(, SharedReceiveQueueTest, testing::Values(kTokenRoce), name_of);

class RegistrationTest : public testing::Test, public TwoRails {
 protected:
  static constexpr size_t kSize = 65536;

  void SetUp() override { open(); }
  void TearDown() override { munmap(memory_, kSize); }

  Bytes map(int protection) {
    const int fixed = memory_ != nullptr ? MAP_FIXED_NOREPLACE : 0;
    memory_ = mmap(memory_, kSize, protection, MAP_PRIVATE | MAP_ANONYMOUS | fixed, -1, 0);
    EXPECT_NE(memory_, MAP_FAILED);
    return {static_cast<std::byte*>(memory_), kSize};
  }

  void* memory_ = nullptr;
};

TEST_F(RegistrationTest, IsCachedUntilItsMemoryIsUnmapped) {
  const Bytes memory = map(PROT_READ | PROT_WRITE);
  const uint32_t key = devices[0]->register_memory(memory, true)->local_key;
  EXPECT_EQ(devices[0]->register_memory(memory.subspan(100, 5000), false)->local_key, key);
  munmap(memory_, kSize);
  EXPECT_NE(devices[0]->register_memory(map(PROT_READ | PROT_WRITE), true)->local_key, key);
}

TEST_F(RegistrationTest, TakesReadOnlyMemoryOnlyForReading) {
  const Bytes memory = map(PROT_READ);
  EXPECT_EQ(devices[0]->register_memory(memory, true), nullptr);
  EXPECT_NE(devices[0]->register_memory(memory, false), nullptr);
}

}  // namespace
}  // namespace ucxft::test
