// A site's settings, as they show on the wire: on first lanes and on rebuilt ones.

#include <sys/resource.h>

#include "common/error.h"
#include "gtest/common/captured_log.h"
#include "gtest/uct_verbs/two_rails.h"
#include "uct_verbs/address.h"

namespace ucxft::test {
namespace {

using namespace std::chrono_literals;
using softnic::PacketInfo;

class SiteTest : public testing::TestWithParam<Cards>, public TwoRails {
 protected:
  void SetUp() override {
    softnic::reset({.mtu = 4096,
                    .link_layer = GetParam().link_layer,
                    .pkeys = {0x7fff, 0x0012, 0x8011, 0x8012},
                    .gids = 3});
  }
  void TearDown() override { softnic::clear_drop_rules(); }

  [[nodiscard]] static bool roce() { return GetParam().link_layer != kInfiniBand; }

  // Only the transport under test gets `rc`.
  static Settings settings_with(const RcSettings& rc, std::optional<unsigned> gid_index = {}) {
    Settings settings{.gid_index = gid_index};
    (GetParam().drivers == kMlx5 ? settings.rc_mlx5 : settings.rc_verbs) = rc;
    return settings;
  }

  void open_with(const Settings& settings) {
    open_devices(GetParam().drivers, {settings, settings});
  }

  // Builds a lane, uses it and the control channel, and breaks it. Returns all that was sent.
  std::vector<PacketInfo> one_generation() {
    std::vector<PacketInfo> packets;
    softnic::drop_if([&](const PacketInfo& packet) {
      packets.push_back(packet);
      return false;
    });
    End a;
    End b;
    connect(a, b, GetParam().tokens);
    const Frames frames{pattern(kMaxFrame, 1)};
    EXPECT_TRUE(a.send(frames[0]));
    there->control.clear();
    here->rail->send_control(there->rail->address(), bytes("probe"), true);
    EXPECT_TRUE(eventually([&] { return !there->control.empty(); }));
    EXPECT_EQ(b.frames, frames);
    EXPECT_TRUE(a.send(frames[0]));
    softnic::read_doorbells();
    softnic::deliver_next();
    invalidate(a, b);
    EXPECT_EQ(purge(a, b), (Report{{Kind::kFrame, frames[0]}}));
    softnic::clear_drop_rules();
    return packets;
  }

  void expect_of_every_packet(const std::function<bool(const PacketInfo&)>& holds) {
    for (const char* lane : {"first", "rebuilt"}) {
      const std::vector<PacketInfo> packets = one_generation();
      EXPECT_GT(packets.size(), 5);
      EXPECT_TRUE(std::ranges::all_of(packets, holds)) << "on the " << lane << " lane";
    }
  }

  // How often a lane's clock can move on by `step` before it breaks.
  int steps_until_broken(End& end, std::chrono::nanoseconds step) {
    int steps = 0;
    for (run(); end.lane->state() != State::kBroken && steps < 100; run()) {
      softnic::advance_clock(step);
      ++steps;
    }
    return steps;
  }
};

class InfiniBandSiteTest : public SiteTest {};

TEST_P(SiteTest, DefaultsAreThoseOfUcx) {
  open_with({});
  expect_of_every_packet([](const PacketInfo& packet) {
    return packet.service_level == 0 && packet.source_gid_index == 0 &&
           packet.traffic_class == (roce() ? 106 : 0) && packet.pkey == (roce() ? 0xffff : 0x8011);
  });
}

TEST_P(SiteTest, EveryPacketCarriesThem) {
  open_with(settings_with({.service_level = 5, .traffic_class = 160, .partition = 0x12}, 2));
  // InfiniBand sends no route header within a subnet, and RoCE has one partition.
  expect_of_every_packet([](const PacketInfo& packet) {
    return packet.service_level == 5 &&
           (roce() ? packet.traffic_class == 160 && packet.source_gid_index == 2
                   : packet.pkey == 0x8012);
  });
}

TEST_P(SiteTest, TheLowerPathMtuOfTheTwoEndsHolds) {
  for (const uint16_t mtu : {512, 2048}) {
    open_devices(GetParam().drivers, {settings_with({.max_mtu = mtu}), Settings{}});
    for (int generation = 0; generation < 2; ++generation) {
      EXPECT_EQ(std::ranges::max(one_generation(), {}, &PacketInfo::length).length, mtu);
    }
    const std::string longest = pattern(kMaxControlMessage, 1);
    here->rail->send_control(there->rail->address(), bytes(longest), true);
    EXPECT_TRUE(eventually([&] { return there->control.back().starts_with(longest); }));
  }
}

TEST_P(SiteTest, TimeoutAndRetriesDecideWhenTheCardGivesUp) {
  // The nearest that a card has is 8.4 ms.
  open_with(settings_with({.timeout = 10ms, .retries = 2}));
  for (const auto& [step, steps] : {std::pair(9ms, 3), std::pair(5ms, 6)}) {
    End a;
    End b;
    connect(a, b, GetParam().tokens);
    softnic::drop_to(1);
    ASSERT_TRUE(a.send("lost"));
    EXPECT_EQ(steps_until_broken(a, step), steps);
    EXPECT_EQ(a.lane->cause(), "retries exceeded");
    softnic::clear_drop_rules();
  }
}

TEST_P(SiteTest, ALaneReadsItsPortsAddressAnewBeforeAnyEventIsHandled) {
  open_with({});
  one_generation();
  softnic::set_address(0, roce() ? 0xc0000263 : 99);
  const RailAddress old = here->rail->address();
  End a;
  End b;
  connect(a, b, GetParam().tokens);
  EXPECT_NE(here->rail->address(), old);
  EXPECT_EQ(here->ups, std::vector{true});
}

TEST_P(InfiniBandSiteTest, APartitionThatThePortLacksIsAnErrorOrLeavesAnotherMakersCardOut) {
  const std::string cause = "UCX_IB_PKEY: mlx5_0:1 is not in partition 0x34";
  CapturedLog log;
  try {
    EXPECT_FALSE(
        GetParam().drivers[0](verbs::open_cards().at(0), 1, settings_with({.partition = 0x34})));
    EXPECT_TRUE(GetParam().drivers == kVerbs && log.took(cause));
  } catch (const Error& error) {
    EXPECT_TRUE(GetParam().drivers == kMlx5 && error.what() == cause) << error.what();
  }
}

TEST_P(InfiniBandSiteTest, APortStaysUpWhileItsTablesCannotBeReadForLackOfDescriptors) {
  open_with({});
  const auto card = verbs::open_cards().at(0);
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit none{0, usual.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  EXPECT_THROW(static_cast<void>(verbs::query_pkey(*card, 1, 0)), Error);
  End end;
  EXPECT_THROW(end.lane = here->rail->create_lane({there->rail->address()}, end), Error);
  setrlimit(RLIMIT_NOFILE, &usual);
  one_generation();
  EXPECT_TRUE(here->ups.empty());
}

TEST_P(InfiniBandSiteTest, ARailFollowsItsPartitionThroughTheTable) {
  open_with(settings_with({.partition = 0x12}));
  one_generation();
  softnic::set_pkeys(0, {0xffff});
  run();
  // A limited member can still talk to the full one at the other end.
  softnic::set_pkeys(0, {0xffff, 0, 0, 0x8011, 0x0012});
  run();
  EXPECT_EQ(here->ups, (std::vector{false, true}));
  expect_of_every_packet([](const PacketInfo& packet) {
    return packet.pkey == (packet.source_device == 0 ? 0x0012 : 0x8012);
  });
  there->rail->send_control(here->rail->address(), bytes("back"), false);
  EXPECT_TRUE(eventually([&] { return !here->control.empty(); }));
}

INSTANTIATE_TEST_SUITE_P(, SiteTest,
                         testing::Values(kTokenRoce, kTokenInfiniBand, kVerbsRoce,
                                         kVerbsInfiniBand),
                         name_of);
INSTANTIATE_TEST_SUITE_P(, InfiniBandSiteTest, testing::Values(kTokenInfiniBand, kVerbsInfiniBand),
                         name_of);

}  // namespace
}  // namespace ucxft::test
