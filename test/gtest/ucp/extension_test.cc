// include/ucxft/ucxft.h. test/network/cases/operators.sh has what needs several real rails.

#include "gtest/ucp/fixture.h"
#include "ucxft/ucxft.h"

namespace ucxft::test {
namespace {

class Extension : public PairTest {
 protected:
  struct Event {
    ucxft_event_type_t type;
    std::string rail;
    std::string cause;
    uint64_t replayed;
  };

  Extension() {
    const auto note = [](void* all, const ucxft_event_t* event) {
      static_cast<std::vector<Event>*>(all)->push_back(
          {event->type, event->rail, event->cause, event->replayed});
    };
    EXPECT_EQ(ucxft_worker_set_event_callback(sender.worker, note, &events), UCS_OK);
  }

  // Their strings last as long as the worker, here.
  std::vector<ucxft_lane_t> lanes() {
    std::vector<ucxft_lane_t> all;
    const auto note = [](void* list, const ucxft_lane_t* lane) {
      static_cast<std::vector<ucxft_lane_t>*>(list)->push_back(*lane);
    };
    EXPECT_EQ(ucxft_ep_visit_lanes(link, note, &all), UCS_OK);
    return all;
  }

  bool all_lanes_work() {
    return progress_until([&] {
      return std::ranges::all_of(
                 lanes(), [](const auto& lane) { return lane.state == UCXFT_LANE_HEALTHY; }) &&
             std::ranges::count(lanes(), 1, &ucxft_lane_t::ordered) == 1;
    });
  }

  static uint64_t sum(const Node& node, uint64_t ucxft_rail_t::* counter) {
    std::pair state(uint64_t{0}, counter);
    const auto add = [](void* argument, const ucxft_rail_t* rail) {
      auto& [total, member] = *static_cast<decltype(state)*>(argument);
      total += rail->*member;
    };
    EXPECT_EQ(ucxft_worker_visit_rails(node.worker, add, &state), UCS_OK);
    return state.first;
  }

  std::vector<Event> events;
};
ON_EVERY_NETWORK(Extension);

TEST_P(Extension, LanesAreDownUntilTheFirstUse) {
  ASSERT_FALSE(lanes().empty());
  EXPECT_EQ(lanes().front().state, UCXFT_LANE_DOWN);
  EXPECT_EQ(ucxft_ep_invalidate_lane(link, nullptr), UCS_ERR_NO_ELEM);
  ASSERT_TRUE(delivers(link, receiver));
  EXPECT_TRUE(all_lanes_work());
}

TEST_P(Extension, ADrillFailsOverAndIsToldInProgress) {
  ASSERT_TRUE(delivers(link, receiver) && all_lanes_work());
  const std::vector<ucxft_lane_t> before = lanes();
  const size_t ordered = std::ranges::find(before, 1, &ucxft_lane_t::ordered) - before.begin();
  const std::string rail = before[ordered].rail;
  ASSERT_EQ(ucxft_ep_invalidate_lane(link, rail.c_str()), UCS_OK);
  EXPECT_EQ(lanes()[ordered].state, UCXFT_LANE_HELD);
  EXPECT_TRUE(eventually([&] { return log.took("ucxft failover:"); }));
  EXPECT_TRUE(events.empty()) << "the keeper ran the user's code";

  ASSERT_TRUE(delivers(link, receiver) && all_lanes_work());
  ASSERT_TRUE(progress_until([&] { return events.size() == 2; }));
  EXPECT_EQ(std::tie(events[0].type, events[0].rail, events[0].cause),
            std::tuple(UCXFT_EVENT_FAILOVER, rail, "drill"));
  EXPECT_EQ(std::tie(events[1].type, events[1].rail), std::tuple(UCXFT_EVENT_RECOVERY, rail));
  EXPECT_EQ(lanes()[ordered].generation, before[ordered].generation + 1);
  EXPECT_EQ(sum(sender, &ucxft_rail_t::failovers), on_card() ? 1 : 0) << "loopback is not listed";

  ucxft_worker_set_event_callback(sender.worker, nullptr, nullptr);
  ASSERT_TRUE(all_lanes_work());
  ASSERT_EQ(ucxft_ep_invalidate_lane(link, nullptr), UCS_OK);
  ASSERT_TRUE(delivers(link, receiver));
  EXPECT_EQ(events.size(), 2);
}

TEST_P(Extension, RailsCountTheirTraffic) {
  if (!on_card()) {
    GTEST_SKIP() << "loopback is not listed";
  }
  ASSERT_TRUE(delivers(link, receiver, kManyPieces) && delivers(link, receiver, kRendezvous));
  EXPECT_GE(sum(sender, &ucxft_rail_t::bytes_sent), kManyPieces);
  EXPECT_GE(sum(receiver, &ucxft_rail_t::bytes_received), kManyPieces + kRendezvous);
  EXPECT_LT(sum(sender, &ucxft_rail_t::bytes_received), kManyPieces);
}

TEST_P(Extension, BadArgumentsAreNamed) {
  EXPECT_EQ(ucxft_ep_invalidate_lane(link, "eth9"), UCS_ERR_NO_DEVICE);
  EXPECT_TRUE(log.took("no rail named eth9"));
  EXPECT_EQ(ucxft_ep_visit_lanes(link, nullptr, nullptr), UCS_ERR_INVALID_PARAM);
  EXPECT_EQ(ucxft_worker_visit_rails(sender.worker, nullptr, nullptr), UCS_ERR_INVALID_PARAM);
  EXPECT_EQ(log.take("the visitor is null").size(), 2);
}

}  // namespace
}  // namespace ucxft::test
