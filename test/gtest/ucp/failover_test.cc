// Lanes fail under tag traffic. test/gtest/ucp_ft has the protocol's corners.

#include <random>

#include "gtest/ucp/fixture.h"
#include "softnic/softnic.h"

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
    on_card() ? softnic::drop_all(round % 2) : cut_lane();
    ASSERT_TRUE(received(got, data));
    ASSERT_EQ(wait(sent), UCS_OK);
    heal();
  }
}

TEST_P(Failover, ACloseWaitsForTheReplay) {
  ASSERT_TRUE(delivers(link, receiver));
  cut_lane();
  send(link, "a", 1);
  EXPECT_EQ(wait(close(link)), UCS_OK);
  sender.destroy_worker();
  EXPECT_TRUE(received(receive(receiver, 1, 1), "a"));
}

class CardFailover : public UcpTest {
 protected:
  CardFailover() : UcpTest(Transport::kCardToken) {}

  // Returns a line that reports a failover which replayed something.
  std::string fail_over(const NodeOptions& of_sender, const NodeOptions& of_receiver) {
    Node& receiver = add_node(of_receiver);
    Link& link = add_node(of_sender).connect(receiver);
    for (int round = 0; round < 200; ++round) {
      heal();
      EXPECT_TRUE(delivers(link, receiver));
      progress_a_while();
      log.take("ucxft failover:");
      cut_lane();
      EXPECT_TRUE(delivers(link, receiver) && delivers(link, receiver, kRendezvous));
      for (const std::string& line : log.take("ucxft failover:")) {
        if (line.find("replayed=0") == std::string::npos) {
          return line;
        }
      }
    }
    return "no failover";
  }

  static void cut_everything() {
    softnic::drop_all(0);
    softnic::drop_all(1);
  }
};

void expect_words(const std::string& line, std::initializer_list<const char*> words) {
  for (const char* word : words) {
    EXPECT_NE(line.find(word), std::string::npos) << word << " is not in: " << line;
  }
}

TEST_F(CardFailover, AndItsRecoveryAreLogged) {
  expect_words(fail_over({}, {}), {"host=", "rail=mlx5_", "peer=", "cause=", "mode=token",
                                   "replayed=", "pause=", "to=mlx5_"});
  heal();
  EXPECT_TRUE(progress_until([&] { return log.took("ucxft recovery:"); }));
}

TEST_F(CardFailover, PeersThatDifferInModeUseSw) {
  expect_words(fail_over({}, {{{"FAILOVER_MODE", "sw"}}}), {"mode=sw"});
}

TEST_F(CardFailover, ALoneCardFailsOverToTcp) {
  const NodeOptions options{{{"TLS", "rc_mlx5,tcp"}, {"NET_DEVICES", "mlx5_0:1,lo"}}};
  expect_words(fail_over(options, options), {"rail=mlx5_0:1", "mode=token", "to=lo"});
}

TEST_F(CardFailover, ATotalOutageIsLoggedAndWaitedOut) {
  Node& receiver = add_node();
  Link& link = add_node().connect(receiver);
  ASSERT_TRUE(delivers(link, receiver));
  cut_everything();
  send(link, "a", 1);
  const Call& flushed = flush(link);
  EXPECT_TRUE(progress_until([&] { return log.took("ucxft waiting:"); }));
  EXPECT_FALSE(flushed.done());
  heal();
  EXPECT_TRUE(received(receive(receiver, 1, 1), "a"));
  EXPECT_EQ(wait(flushed), UCS_OK);
}

TEST_F(CardFailover, AnOutageBeyondTheTimeoutFailsTheEndpoint) {
  Node& receiver = add_node();
  Link& link = add_node({{{"FAILOVER_TIMEOUT", "200ms"}}}).connect(receiver);
  cut_everything();
  EXPECT_EQ(wait(send_sync(link, "a", 1)), UCS_ERR_ENDPOINT_TIMEOUT);
  EXPECT_EQ(link.errors, std::vector{UCS_ERR_ENDPOINT_TIMEOUT});
  EXPECT_TRUE(log.took("UCX_FAILOVER_TIMEOUT"));
}

TEST_F(CardFailover, AWorkerThatLeavesDuringAnOutageSaysWhatIsLost) {
  Node& receiver = add_node();
  Node& sender = add_node({{{"FAILOVER_LINGER", "20ms"}}});
  cut_everything();
  send(sender.connect(receiver), "a", 1);
  sender.destroy_worker();
  EXPECT_TRUE(log.took("UCX_FAILOVER_LINGER"));
  log.take("ucxft peer gone");
}

}  // namespace
}  // namespace ucxft::test
