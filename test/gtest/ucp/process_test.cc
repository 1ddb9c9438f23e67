// Threads and processes: the keeper, shared workers, fork, exit and sudden death.

#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "gtest/ucp/fixture.h"

static bool in_forked_child = false;

// LeakSanitizer would report what the parent's other threads held at the fork.
extern "C" int __lsan_is_turned_off() {  // NOLINT(bugprone-reserved-identifier)
  return in_forked_child ? 1 : 0;
}

namespace ucxft::test {
namespace {

constexpr size_t kBurst = 100;

template <typename Base>
class WithBursts : public Base {
 protected:
  void send_burst(ucp_ep_h ep) {
    for (size_t i = 0; i < kBurst; ++i) {
      EXPECT_EQ(this->send(ep, pattern(kOnePiece, i), 1).status, UCS_OK);
    }
  }

  void receive_burst(Node& node) {
    for (size_t i = 0; i < kBurst; ++i) {
      ASSERT_TRUE(this->received(this->receive(node, kOnePiece, 1), pattern(kOnePiece, i))) << i;
    }
  }
};

class Keeper : public WithBursts<PairTest> {};
ON_EVERY_NETWORK(Keeper);

TEST_P(Keeper, ConnectsAndSendsBurstsForASenderThatNeverCallsProgress) {
  sender.away = true;
  for (int round = 0; round < 3; ++round) {
    send_burst(link);
    receive_burst(receiver);
  }
}

TEST_P(Keeper, ReplaysForASenderThatNeverCallsProgress) {
  ASSERT_TRUE(delivers(link, receiver));
  sender.away = true;
  for (int round = 0; take_replayed() == 0; ++round) {
    ASSERT_LT(round, 50) << "nothing was ever replayed";
    cut_lane();
    send_burst(link);
    ASSERT_NO_FATAL_FAILURE(receive_burst(receiver));
    heal();
  }
}

TEST_P(Keeper, ServesARendezvousButLeavesItsCallbackToTheOwner) {
  sender.away = true;
  const Call& sent = send(link, pattern(kRendezvous), 1);
  EXPECT_TRUE(received(receive(receiver, kRendezvous, 1), sent.data));
  progress_a_while();
  EXPECT_FALSE(sent.done());
  sender.away = false;
  EXPECT_EQ(wait(sent), UCS_OK);
}

TEST_P(Keeper, AcknowledgesForAReceiverThatIsAway) {
  receiver.away = true;
  const Call& posted = receive(receiver, 1, 2);
  send(link, "a", 2);
  send_burst(link);
  EXPECT_EQ(wait(flush(link)), UCS_OK);
  EXPECT_FALSE(posted.done());
  receiver.away = false;
  receive_burst(receiver);
  EXPECT_TRUE(received(posted, "a"));
}

class Threads : public PairTest {
 protected:
  Threads() : PairTest({.thread_mode = UCS_THREAD_MODE_MULTI}) {}
};
ON_EVERY_TRANSPORT(Threads);

TEST_P(Threads, ShareWorkersAndEachKeepTheirOwnOrder) {
  ucp_worker_attr_t attr{.field_mask = UCP_WORKER_ATTR_FIELD_THREAD_MODE};
  ASSERT_EQ(ucp_worker_query(sender.worker, &attr), UCS_OK);
  ASSERT_EQ(attr.thread_mode, UCS_THREAD_MODE_MULTI);
  const auto exchange = [&](ucp_tag_t tag) {
    for (size_t i = 0; i < 60; ++i) {
      const std::string data = pattern(kEachProtocol[i % 3], tag + i);
      std::string into(data.size(), 0);
      void* sent = ucp_tag_send_nbx(link, data.data(), data.size(), tag, &kPlain);
      void* got = ucp_tag_recv_nbx(receiver.worker, into.data(), into.size(), tag, kExact, &kPlain);
      ASSERT_EQ(std::pair(wait(sent), wait(got)), std::pair(UCS_OK, UCS_OK));
      ASSERT_TRUE(into == data);
    }
  };
  const std::array threads{std::jthread(exchange, 1), std::jthread(exchange, 2),
                           std::jthread(exchange, 3)};
}

// A forked process, which ends as a program does: by exit(), with status 1 if it has failed.
class Child {
 public:
  using Body = std::function<void(const Child& self)>;

  explicit Child(const Body& body) {
    std::array<int, 2> ends{};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()), 0);
    fflush(nullptr);
    pid_ = fork();
    socket_ = ends[pid_ == 0 ? 0 : 1];
    close(ends[pid_ == 0 ? 1 : 0]);
    if (pid_ == 0) {
      in_forked_child = true;
      alarm(60);
      body(*this);
      exit(testing::Test::HasFailure() ? 1 : 0);
    }
  }

  ~Child() {
    kill();
    close(socket_);
  }

  // Between the two processes, in either direction.
  void tell(const std::string& text) const {
    EXPECT_EQ(write(socket_, text.data(), text.size()), text.size());
  }
  [[nodiscard]] std::string hear() const {
    std::string text(4096, 0);
    text.resize(std::max<ssize_t>(0, read(socket_, text.data(), text.size())));
    return text;
  }

  [[nodiscard]] bool succeeded() {
    int status = -1;
    waitpid(std::exchange(pid_, 0), &status, 0);
    return status == 0;
  }

  void kill() {
    if (pid_ > 0) {
      ::kill(pid_, SIGKILL);
      EXPECT_FALSE(succeeded());
    }
  }

 private:
  pid_t pid_ = 0;
  int socket_ = -1;
};

using Process = WithBursts<UcpTest>;

TEST_F(Process, AnExitWithoutDestroyDeliversCompletedSendsAndSaysGoodbye) {
  Child child([&](const Child& self) {
    Node& node = add_node();
    self.tell(node.address());
    send_burst(node.connect(self.hear()));
  });
  Node& node = add_node();
  Link& link = node.connect(child.hear());
  child.tell(node.address());
  receive_burst(node);
  EXPECT_TRUE(child.succeeded());
  EXPECT_TRUE(progress_until([&] { return !link.errors.empty(); }));
  EXPECT_EQ(wait(close(link)), UCS_OK);
}

TEST_F(Process, AForkedChildHasItsOwnKeeperAndItsExitLeavesTheParentsWorkersAlone) {
  Node& sender = add_node();
  Node& receiver = add_node();
  Link& link = sender.connect(receiver);
  ASSERT_TRUE(delivers(link, receiver));
  Child child([&, address = receiver.address()](const Child& self) {
    send_burst(add_node().connect(address));
    EXPECT_EQ(self.hear(), "received");
  });
  receive_burst(receiver);
  child.tell("received");
  EXPECT_TRUE(child.succeeded());
  EXPECT_TRUE(delivers(link, receiver, kRendezvous));
  EXPECT_TRUE(link.errors.empty());
}

TEST_F(Process, TheSummaryIsLoggedWhileTheProgramsStaticObjectsLast) {
  Child child([&](const Child& /*self*/) {
    static const std::shared_ptr<CapturedLog> last_look(
        &log, [](CapturedLog* lines) { _exit(lines->took("ucxft summary:") ? 0 : 1); });
    Node& receiver = add_node();
    Link& link = add_node().connect(receiver);
    ASSERT_TRUE(delivers(link, receiver));
    cut_lane();
    ASSERT_TRUE(delivers(link, receiver));
  });
  EXPECT_TRUE(child.succeeded());
}

TEST_F(Process, AKilledPeerFailsItsOperationsAndNoOthers) {
  Child child([&](const Child& self) {
    Node& node = add_node();
    self.tell(node.address());
    send(node.connect(self.hear()), pattern(kRendezvous), 1);
    std::ignore = self.hear();
  });
  Node& node = add_node();
  Node& bystander = add_node();
  Link& doomed = node.connect(child.hear());
  Link& spared = node.connect(bystander);
  child.tell(node.address());
  const Call& offered = send(doomed, pattern(kRendezvous), 2);
  ASSERT_EQ(wait(flush(doomed)), UCS_OK);
  ASSERT_TRUE(arrived(node, 1));
  ASSERT_TRUE(delivers(spared, bystander));

  child.kill();
  EXPECT_TRUE(UCS_STATUS_IS_ERR(wait(receive(node, kRendezvous, 1))));
  EXPECT_TRUE(UCS_STATUS_IS_ERR(wait(offered)));
  EXPECT_EQ(doomed.errors, std::vector{offered.status});
  EXPECT_EQ(log.take("ucxft peer gone").size(), 1);
  EXPECT_EQ(wait(close(doomed, UCP_EP_CLOSE_FLAG_FORCE)), UCS_OK);
  EXPECT_TRUE(delivers(spared, bystander));
}

TEST_F(Process, AFirstMessageInPeerModeOutlivesASenderThatDiesOnceItHasCompleted) {
  Child child([&](const Child& self) {
    const std::string address = self.hear();
    const Link& link = add_node().connect(
        {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE,
         .address = reinterpret_cast<const ucp_address_t*>(address.data()),
         .err_mode = UCP_ERR_HANDLING_MODE_PEER});
    const Call& sent = send(link, "last words", 1);
    std::ignore = sent.done() ? UCS_OK : wait(sent);
    raise(SIGKILL);
  });
  Node& node = add_node();
  child.tell(node.address());
  EXPECT_TRUE(received(receive(node, 10, 1), "last words"));
}

// The signal mask of each thread of that name.
std::vector<uint64_t> keepers() {
  std::vector<uint64_t> masks;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string status;
    std::getline(std::ifstream(task.path() / "status"), status, '\0');
    if (status.starts_with("Name:\tucxft-keeper")) {
      masks.push_back(std::stoull(status.substr(status.find("SigBlk:") + 7), nullptr, 16));
    }
  }
  return masks;
}

TEST_F(Process, HasOneKeeperThatTakesNoSignalsAndEndsWithTheLastWorker) {
  Node& first = add_node();
  Node& second = add_node();
  ASSERT_TRUE(delivers(first.connect(second), second));
  ASSERT_EQ(keepers().size(), 1);
  for (const int signal : {SIGINT, SIGTERM, SIGALRM, SIGUSR1}) {
    EXPECT_NE(keepers()[0] & UCS_BIT(signal - 1), 0) << signal;
  }
  first.destroy_worker();
  EXPECT_EQ(keepers().size(), 1);
  second.destroy_worker();
  EXPECT_TRUE(eventually([] { return keepers().empty(); }));
}

}  // namespace
}  // namespace ucxft::test
