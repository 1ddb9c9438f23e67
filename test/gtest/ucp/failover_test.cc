// Lanes fail under tag traffic. test/gtest/ucp_ft has the protocol's corners.

#include <random>

#include "gtest/ucp/fixture.h"

namespace ucxft::test {
namespace {

class Failover : public PairTest {
 protected:
  struct Message {
    Node& to;
    const Call& sent;
  };

  // Messages of every protocol in both directions, some synchronous, with progress between them.
  void send_some() {
    for (int i = 0; i < 20; ++i) {
      const bool forth = random_() % 2 == 0;
      const std::string data = pattern(random_() % (2 * kEachProtocol[random_() % 3]), random_());
      const Link& over = forth ? link : back_;
      in_flight_.push_back({forth ? receiver : sender,
                            random_() % 4 == 0 ? send_sync(over, data, 1) : send(over, data, 1)});
      receives_.push_back(&receive(in_flight_.back().to, 2 * kRendezvous, 0, kAnyTag));
      if (random_() % 2 == 0) {
        progress();
      }
    }
  }

  void expect_each_once_and_in_order() {
    for (size_t i = 0; i < in_flight_.size(); ++i) {
      ASSERT_TRUE(received(*receives_[i], in_flight_[i].sent.data)) << i;
      ASSERT_EQ(wait(in_flight_[i].sent), UCS_OK) << i;
    }
    in_flight_.clear();
    receives_.clear();
    EXPECT_TRUE(link.errors.empty() && back_.errors.empty());
  }

 private:
  Link& back_ = receiver.connect(sender);
  std::mt19937 random_{static_cast<unsigned>(GetParam())};
  std::vector<Message> in_flight_;
  std::vector<const Call*> receives_;
};
ON_EVERY_NETWORK(Failover);

TEST_P(Failover, MixedTrafficSurvivesCutAfterCut) {
  ASSERT_TRUE(delivers(link, receiver));
  for (int round = 0, rounds_with_replay = 0; rounds_with_replay < 3; ++round) {
    ASSERT_LT(round, 50) << "too little was replayed";
    send_some();
    cut_lane();
    send_some();
    ASSERT_NO_FATAL_FAILURE(expect_each_once_and_in_order()) << "round " << round;
    rounds_with_replay += take_replayed() > 0 ? 1 : 0;
    heal();
  }
  // A duplicate would lie before it.
  send(link, "last", 2);
  EXPECT_TRUE(received(receive(receiver, 2 * kRendezvous, 0, kAnyTag), "last"));
}

TEST_P(Failover, ALongTransferResumes) {
  const std::string data = pattern(size_t{16} << 20);
  for (int round = 0; round == 0 || take_replayed() == 0; ++round) {
    ASSERT_LT(round, 20) << "nothing was ever replayed";
    const Call& sent = send(link, data, 1);
    ASSERT_TRUE(arrived(receiver, 1));
    const Call& got = receive(receiver, data.size(), 1);
    // On loopback the receiver would read all that was posted, and leave nothing in flight.
    receiver.away = !on_card();
    progress();
    receiver.away = false;
    cut_lane();
    ASSERT_TRUE(received(got, data));
    ASSERT_EQ(wait(sent), UCS_OK);
    heal();
  }
}

// Enough at once that TCP lends their pages, and so holds back the last byte of each.
TEST_P(Failover, AStreamOfLongMessagesSurvivesCuts) {
  ASSERT_TRUE(delivers(link, receiver));
  size_t seed = 0;
  through_cuts([&](const Cut& cut) {
    std::vector<std::pair<const Call*, const Call*>> messages;
    for (size_t size = kRendezvous; messages.size() < 12; size += 50'001) {
      messages.emplace_back(&send(link, pattern(size, ++seed), 1), &receive(receiver, size, 1));
    }
    for (size_t turn = 0; turn <= seed % 5; ++turn) {
      progress();
    }
    let_sender_run_ahead();
    cut();
    for (const auto& [sent, got] : messages) {
      ASSERT_TRUE(received(*got, sent->data));
      ASSERT_EQ(wait(*sent), UCS_OK);
    }
  });
}

TEST_P(Failover, ACloseWaitsForTheReplay) {
  ASSERT_TRUE(delivers(link, receiver));
  cut_lane();
  send(link, "a", 1);
  EXPECT_EQ(wait(close(link)), UCS_OK);
  sender.destroy_worker();
  EXPECT_TRUE(received(receive(receiver, 1, 1), "a"));
}

}  // namespace
}  // namespace ucxft::test
