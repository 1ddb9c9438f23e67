// Sleeping on the event descriptor, and threads that use every kind of operation at once.

#include <poll.h>
#include <sys/epoll.h>

#include <thread>

#include "gtest/ucp/fixture.h"

namespace ucxft::test {
namespace {

constexpr int kPatienceMs = 20'000;

NodeOptions with_wakeup(NodeOptions options = {}) {
  options.params.features |= UCP_FEATURE_WAKEUP;
  return options;
}

bool readable(int fd, int milliseconds) {
  pollfd watched{fd, POLLIN, 0};
  return poll(&watched, 1, milliseconds) == 1;
}

int event_fd(const Node& node) {
  int fd = -1;
  EXPECT_EQ(ucp_worker_get_efd(node.worker, &fd), UCS_OK);
  return fd;
}

void arm(const Node& node) {
  EXPECT_TRUE(eventually([&] {
    return ucp_worker_progress(node.worker) == 0 && ucp_worker_arm(node.worker) == UCS_OK;
  }));
}

// The loop of ucp.h, which a lost wake-up would leave asleep.
ucs_status_t sleep_for(const Node& node, ucs_status_ptr_t request) {
  if (!UCS_PTR_IS_PTR(request)) {
    return UCS_PTR_RAW_STATUS(request);
  }
  while (ucp_request_check_status(request) == UCS_INPROGRESS) {
    if (ucp_worker_progress(node.worker) == 0 && ucp_worker_arm(node.worker) == UCS_OK &&
        !readable(event_fd(node), kPatienceMs)) {
      break;
    }
  }
  const ucs_status_t status = ucp_request_check_status(request);
  ucp_request_free(request);
  return status;
}

class Wakeup : public PairTest {
 protected:
  Wakeup() : PairTest(with_wakeup()) {}
};
ON_EVERY_TRANSPORT(Wakeup);

TEST_P(Wakeup, AnIdleWorkerSleepsUntilItIsSignalled) {
  ASSERT_TRUE(delivers(link, receiver));
  ASSERT_TRUE(eventually([&] { return arm(receiver), !readable(event_fd(receiver), 30); }));
  ASSERT_EQ(ucp_worker_signal(receiver.worker), UCS_OK);
  EXPECT_TRUE(readable(event_fd(receiver), 0));
  EXPECT_EQ(ucp_worker_arm(receiver.worker), UCS_ERR_BUSY);
  arm(receiver);
  const std::jthread signaller([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    ucp_worker_signal(receiver.worker);
  });
  EXPECT_EQ(ucp_worker_wait(receiver.worker), UCS_OK);
}

TEST_P(Wakeup, WorkThatWaitsForTheOwnerRefusesToArm) {
  const Call& got = receive(receiver, 1, 1);
  receiver.away = true;
  send(link, "a", 1);
  ASSERT_TRUE(&sender == &receiver || wait(flush(link)) == UCS_OK);
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(ucp_worker_arm(receiver.worker), UCS_ERR_BUSY);
  }
  receiver.away = false;
  EXPECT_TRUE(received(got, "a"));
}

class Sleepers : public Wakeup {};
ON_NETWORKS_AND(Sleepers, Transport::kShm);

TEST_P(Sleepers, AreWokenByAMessageThatTheKeeperTook) {
  const Window window(receiver, link, 8);
  receiver.away = true;
  for (int round = 0; round < 5; ++round) {
    const Call& got = receive(receiver, 1, 1);
    arm(receiver);
    send(link, "a", 1);
    // Only the keeper can answer this, and it takes the message first.
    uint64_t old = 0;
    ASSERT_EQ(ucp_atomic_fadd64(link, 1, window.at(0), window.key, &old), UCS_OK);
    ASSERT_TRUE(readable(event_fd(receiver), kPatienceMs));
    ucp_worker_progress(receiver.worker);
    EXPECT_EQ(got.status, UCS_OK);
    ucp_worker_wait_mem(receiver.worker, window.data);
  }
}

TEST_P(Sleepers, MaySleepWhileALongPutWaitsForRoom) {
  const std::string data = pattern(size_t{16} << 20);
  const Window window(receiver, link, data.size());
  ASSERT_TRUE(delivers(link, receiver));
  // While its owner is in a callback, nobody drives the receiver.
  const Call* written = nullptr;
  std::function<void()> meanwhile = [&] {
    written = &put(link, data, window, 0);
    EXPECT_TRUE(eventually([&] {
      ucp_worker_progress(sender.worker);
      return ucp_worker_arm(sender.worker) == UCS_OK;
    }));
  };
  ucp_request_param_t param{
      .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
      .user_data = &meanwhile};
  param.cb.recv = [](void*, ucs_status_t, const ucp_tag_recv_info_t*, void* call) {
    (*static_cast<std::function<void()>*>(call))();
  };
  void* request = ucp_tag_recv_nbx(receiver.worker, nullptr, 0, 1, kExact, &param);
  ucp_request_cancel(receiver.worker, request);
  ucp_request_free(request);
  ASSERT_NE(written, nullptr);
  ASSERT_EQ(wait(*written), UCS_OK);
  ASSERT_EQ(wait(flush(link)), UCS_OK);
  EXPECT_TRUE(window.holds(0, data));
}

TEST_P(Sleepers, WithAnEpollOfTheirOwnGetTheirUserData) {
  const int epoll = epoll_create1(EPOLL_CLOEXEC);
  Node& node = add_node(with_wakeup(
      {.worker = {.field_mask = UCP_WORKER_PARAM_FIELD_EVENT_FD | UCP_WORKER_PARAM_FIELD_USER_DATA |
                                UCP_WORKER_PARAM_FIELD_EVENTS,
                  .events = UCP_WAKEUP_RX | UCP_WAKEUP_EDGE,
                  .user_data = this,
                  .event_fd = epoll}}));
  int own = -1;
  EXPECT_EQ(ucp_worker_get_efd(node.worker, &own), UCS_ERR_UNSUPPORTED);
  Link& to_node = sender.connect(node);
  for (int round = 0; round < 20; ++round) {
    const Call& got = receive(node, 1, 1);
    arm(node);
    send(to_node, "a", 1);
    while (!got.done()) {
      epoll_event event{};
      ASSERT_EQ(epoll_wait(epoll, &event, 1, kPatienceMs), 1);
      ASSERT_EQ(event.data.ptr, this);
      arm(node);
    }
  }
  ::close(epoll);
}

// Pauses of about the keeper's patience make it and the owner race for the events.
TEST_P(Sleepers, PlayPingPongThroughCutsAndLoseNoWakeup) {
  Link& back = receiver.connect(sender);
  through_cuts([&](const Cut& cut) {
    const auto play = [&](const Node& node, ucp_ep_h ep, size_t first) {
      for (size_t i = 0; i < 36; ++i) {
        const std::string data = pattern(kEachProtocol[i % 3], i);
        std::string into(data.size(), 0);
        std::this_thread::sleep_for(std::chrono::microseconds(i % 7 == 0 ? 250 * i : 0));
        if (i == 18 && first == 0) {
          cut();
        }
        ASSERT_EQ(sleep_for(node, i % 2 == first
                                      ? ucp_tag_send_nbx(ep, data.data(), data.size(), 1, &kPlain)
                                      : ucp_tag_recv_nbx(node.worker, into.data(), into.size(), 1,
                                                         kExact, &kPlain)),
                  UCS_OK)
            << i;
        ASSERT_TRUE(i % 2 == first || into == data);
      }
    };
    const std::jthread other(play, std::cref(receiver), back.ep, 1);
    play(sender, link, 0);
  });
}

class Stress : public UcpTest, public testing::WithParamInterface<Transport> {
 protected:
  static constexpr size_t kThreads = 3;
  static constexpr size_t kSteps = 24;

  Stress() : UcpTest(GetParam()) {}

  // Threads use one worker, or one each if the mode is SINGLE. Nobody drives the target but the
  // keeper, and its memory is mapped and unmapped all the while.
  void run(ucs_thread_mode_t mode) {
    NodeOptions options{.thread_mode = mode};
    options.params.field_mask |= UCP_PARAM_FIELD_MT_WORKERS_SHARED;
    options.params.mt_workers_shared = 1;
    mode_ = mode;
    Node& target = add_node(options);
    std::vector<Node*> nodes;
    for (size_t i = 0; i < kThreads; ++i) {
      const bool shares = i > 0 && mode != UCS_THREAD_MODE_SINGLE;
      nodes.push_back(transport() == Transport::kSelf ? &target
                      : shares                        ? nodes[0]
                                                      : &add_node(options));
    }
    Window counter(target, nodes[0]->connect(target), 8);
    through_cuts([&](const Cut& cut) {
      counter.word() = 0;
      std::vector<std::jthread> threads;
      threads.reserve(kThreads);
      for (size_t i = 0; i < kThreads; ++i) {
        threads.emplace_back([&, i] { work(*nodes[i], target, counter, i, i == 0 ? cut : [] {}); });
      }
      threads.clear();
      EXPECT_EQ(counter.word(), kThreads * kSteps);
    });
  }

 private:
  auto in_turn(const auto& call) {
    std::unique_lock hold(serial_, std::defer_lock);
    if (mode_ == UCS_THREAD_MODE_SERIALIZED) {
      hold.lock();
    }
    return call();
  }

  bool does(const Node& node, const std::function<ucs_status_ptr_t()>& start) {
    ucs_status_ptr_t request = in_turn(start);
    if (!UCS_PTR_IS_PTR(request)) {
      return request == nullptr;
    }
    return eventually([&] {
             return in_turn([&] {
               return ucp_worker_progress(node.worker), ucp_request_check_status(request) == UCS_OK;
             });
           }) &&
           in_turn([&] { return ucp_request_free(request), true; });
  }

  void work(Node& node, Node& target, Window& counter, ucp_tag_t tag, const Cut& cut) {
    // The fixture's own lists need the lock in every mode.
    std::unique_lock setting_up(serial_);
    ucp_ep_h ep = node.connect(target);
    ucp_ep_h loop = node.connect(node);
    ucp_rkey_h counter_key = counter.key_for(ep);
    setting_up.unlock();
    for (size_t step = 0; step < kSteps; ++step) {
      const std::string data = pattern(kEachProtocol[step % 3], tag + step);
      const size_t size = data.size();
      std::string back(size, 0);
      std::string looped(size, 0);
      uint64_t old = 0;
      const auto window = in_turn(
          [&] { return std::make_unique<Window>(target, ep, size, kEachMemory[step % 2]); });
      if (step == kSteps / 2) {
        cut();
      }
      ASSERT_TRUE(does(node, [&] {
        return ucp_put_nbx(ep, data.data(), size, window->at(0), window->key, &kPlain);
      }));
      ASSERT_EQ(in_turn([&] { return ucp_worker_fence(node.worker); }), UCS_OK);
      ASSERT_TRUE(does(node, [&] {
        return ucp_get_nbx(ep, back.data(), size, window->at(0), window->key, &kPlain);
      }));
      ASSERT_TRUE(does(node, [&] {
        return ucp_atomic_fetch_nb(ep, UCP_ATOMIC_FETCH_OP_FADD, 1, &old, 8, counter.at(0),
                                   counter_key, nullptr);
      }));
      ASSERT_TRUE(
          does(node, [&] { return ucp_stream_send_nbx(loop, back.data(), size, &kPlain); }));
      const ucp_request_param_t all{.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                    .flags = UCP_STREAM_RECV_FLAG_WAITALL};
      ASSERT_TRUE(
          does(node, [&] { return ucp_stream_recv_nbx(loop, looped.data(), size, &old, &all); }));
      ASSERT_TRUE(looped == data) << step;
      // Now and then the keeper takes this worker too.
      std::this_thread::sleep_for(std::chrono::milliseconds(step % 12 == tag ? 8 : 0));
    }
    EXPECT_TRUE(does(node, [&] { return ucp_ep_close_nbx(ep, &kPlain); }));
  }

  ucs_thread_mode_t mode_ = UCS_THREAD_MODE_SINGLE;
  std::mutex serial_;
};
ON_EVERY_TRANSPORT(Stress);

TEST_P(Stress, ThreadsShareAWorker) { run(UCS_THREAD_MODE_MULTI); }
TEST_P(Stress, ThreadsTakeTurnsAtAWorker) { run(UCS_THREAD_MODE_SERIALIZED); }

class StressApart : public Stress {};
ON_EVERY_NETWORK(StressApart);

TEST_P(StressApart, EachThreadHasItsOwnWorker) { run(UCS_THREAD_MODE_SINGLE); }

}  // namespace
}  // namespace ucxft::test
