// What Open MPI, MPICH and OSHMEM rely on in requests, in the old calls and in the new.

#include <set>

#include "gtest/ucp/fixture.h"

namespace ucxft::test {
namespace {

const ucp_datatype_t kBytes = ucp_dt_make_contig(1);

// The user's part of a request. As in MPI, the callbacks leave their notes there.
struct UserArea {
  static UserArea& of(void* request) { return *static_cast<UserArea*>(request); }

  static inline std::multiset<void*> initialised;

  unsigned callbacks = 0;
  ucs_status_t status = UCS_INPROGRESS;
  ucp_tag_recv_info_t info{};
  void (*then)(void* request) = nullptr;
};

void on_sent(void* request, ucs_status_t status) {
  UserArea& area = UserArea::of(request);
  ++area.callbacks;
  area.status = status;
  if (area.then != nullptr) {
    std::exchange(area.then, nullptr)(request);
  }
}

void on_received(void* request, ucs_status_t status, ucp_tag_recv_info_t* info) {
  UserArea::of(request).info = *info;
  on_sent(request, status);
}

NodeOptions with_user_area() {
  NodeOptions options;
  options.params.field_mask |=
      UCP_PARAM_FIELD_REQUEST_SIZE | UCP_PARAM_FIELD_REQUEST_INIT | UCP_PARAM_FIELD_REQUEST_CLEANUP;
  options.params.request_size = sizeof(UserArea);
  options.params.request_init = [](void* request) {
    EXPECT_FALSE(UserArea::initialised.contains(request)) << "initialised twice";
    UserArea::initialised.insert(new (request) UserArea);
  };
  options.params.request_cleanup = [](void* request) {
    EXPECT_EQ(UserArea::initialised.erase(request), 1);
  };
  return options;
}

class Requests : public PairTest {
 protected:
  Requests() : PairTest(with_user_area()) {}

  void* post_receive(std::string& into, ucp_tag_t tag) {
    return ucp_tag_recv_nb(receiver.worker, into.data(), into.size(), kBytes, tag, kExact,
                           on_received);
  }

  std::string& buffer(size_t size) { return new_call(std::string(size, 0)).data; }

  // As Open MPI makes one on its stack: uninitialised, and of the size that the context asks for.
  void* external_request() {
    ucp_context_attr_t attr{.field_mask = UCP_ATTR_FIELD_REQUEST_SIZE};
    EXPECT_EQ(ucp_context_query(sender.context, &attr), UCS_OK);
    return new_call(std::string(attr.request_size, '\xa5')).data.data() + attr.request_size;
  }

  ucs_status_t test_until_done(void* request, ucp_tag_recv_info_t& info) {
    EXPECT_TRUE(progress_until([&] { return ucp_request_test(request, &info) != UCS_INPROGRESS; }));
    return ucp_request_check_status(request);
  }

  // A pool that has been given a request twice hands it out twice.
  void expect_a_sound_pool() {
    for (Node* node : {&sender, &receiver}) {
      std::set<void*> requests;
      for (int i = 0; i < 200; ++i) {
        EXPECT_TRUE(requests.insert(ucp_request_alloc(node->worker)).second);
      }
      std::ranges::for_each(requests, ucp_request_free);
    }
  }
};
ON_EVERY_TRANSPORT(Requests);

TEST_P(Requests, TheOldCallsCarryEachProtocolAndCallBackOnce) {
  for (const auto old_send : {ucp_tag_send_nb, ucp_tag_send_sync_nb}) {
    for (const size_t size : kEachProtocol) {
      const std::string& data = new_call(pattern(size)).data;
      std::string& into = buffer(size);
      void* got = post_receive(into, 3);
      UserArea::of(got) = {};
      void* sent = old_send(link, data.data(), size, kBytes, 3, on_sent);
      if (sent != nullptr) {
        UserArea::of(sent) = {};  // callers fill it in only now
        EXPECT_EQ(wait(sent), UCS_OK);
        EXPECT_EQ(UserArea::of(sent).callbacks, 1);
      }
      EXPECT_EQ(wait(got), UCS_OK);
      EXPECT_EQ(UserArea::of(got).callbacks, 1);
      EXPECT_EQ(UserArea::of(got).info.sender_tag, 3);
      EXPECT_EQ(UserArea::of(got).info.length, size);
      EXPECT_TRUE(into == data);
    }
  }
}

TEST_P(Requests, TheUserAreaSurvivesReuseAndIsCleanedUpWithTheWorker) {
  std::map<void*, unsigned> uses;
  for (int i = 0; i < 200; ++i) {
    void* request = post_receive(buffer(1), 1);
    EXPECT_TRUE(UserArea::initialised.contains(request));
    ucp_request_cancel(receiver.worker, request);
    EXPECT_EQ(UserArea::of(request).callbacks, ++uses[request]);
    ucp_request_free(request);
  }
  EXPECT_LT(uses.size(), 200);
  sender.destroy_worker();
  receiver.destroy_worker();
  EXPECT_TRUE(UserArea::initialised.empty());
}

TEST_P(Requests, FreeDropsTheCallbackOfAPendingRequestAndReleaseKeepsIt) {
  std::string& into_freed = buffer(1);
  void* freed = post_receive(into_freed, 1);
  void* released = post_receive(buffer(1), 2);
  ucp_request_free(freed);
  ucp_request_release(released);
  send(link, "a", 1);
  send(link, "b", 2);
  ASSERT_TRUE(progress_until([&] { return UserArea::of(released).callbacks == 1; }));
  EXPECT_EQ(UserArea::of(freed).callbacks, 0);
  EXPECT_EQ(into_freed, "a");
  expect_a_sound_pool();
}

TEST_P(Requests, ACallbackMayFreeOrReleaseItsRequestEvenIfItWasReleasedBefore) {
  for (const auto give_back : {ucp_request_free, ucp_request_release}) {
    for (const bool released_before : {false, true}) {
      void* request = post_receive(buffer(1), 1);
      UserArea::of(request) = {.then = give_back};
      if (released_before) {
        ucp_request_release(request);
      }
      send(link, "a", 1);
      ASSERT_TRUE(progress_until([&] { return UserArea::of(request).callbacks == 1; }));
      expect_a_sound_pool();
    }
  }
}

TEST_P(Requests, ReleasingACompletedSendTwiceIsTolerated) {
  void* request = ucp_tag_send_sync_nb(link, "a", 1, kBytes, 1, on_sent);
  EXPECT_TRUE(received(receive(receiver, 1, 1), "a"));
  ASSERT_TRUE(progress_until([&] { return ucp_request_is_completed(request) != 0; }));
  ucp_request_release(request);
  ucp_request_release(request);
  expect_a_sound_pool();
}

TEST_P(Requests, AnImmediateCompletionHasNoCallbackUnlessItIsRuledOut) {
  const ucp_request_param_t never_immediate{.op_attr_mask = UCP_OP_ATTR_FLAG_NO_IMM_CMPL};
  const Call& immediate_send = send(link, "a", 1);
  const Call& later_send = send(link, "b", 2, never_immediate);
  EXPECT_EQ(immediate_send.status, UCS_OK);
  EXPECT_NE(later_send.request, nullptr);
  ASSERT_TRUE(arrived(receiver, 2));
  const Call& immediate_receive = receive(receiver, 1, 1);
  const Call& later_receive = receive(receiver, 1, 2, kExact, never_immediate);
  EXPECT_TRUE(received(immediate_receive, "a"));
  EXPECT_TRUE(received(later_receive, "b"));
  EXPECT_EQ(wait(later_send), UCS_OK);
  EXPECT_EQ(immediate_send.callbacks + immediate_receive.callbacks, 0);
  EXPECT_EQ(later_send.callbacks + later_receive.callbacks, 2);
}

TEST_P(Requests, AForcedImmediateSendThatWouldWaitSendsNothing) {
  EXPECT_EQ(
      send(link, pattern(kRendezvous), 1, {.op_attr_mask = UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL}).status,
      UCS_ERR_NO_RESOURCE);
  send(link, "a", 1);
  EXPECT_TRUE(received(receive(receiver, kRendezvous, 1), "a"));
}

TEST_P(Requests, TheOldReceivesReturnARequestEvenForAMessageThatIsThere) {
  send(link, "a", 1);
  send(link, "b", 2);
  ASSERT_TRUE(arrived(receiver, 2));
  ucp_tag_recv_info_t info;
  ucp_tag_message_h message = ucp_tag_probe_nb(receiver.worker, 2, kExact, 1, &info);
  for (void* request :
       {post_receive(buffer(1), 1),
        ucp_tag_msg_recv_nb(receiver.worker, buffer(1).data(), 1, kBytes, message, on_received)}) {
    ASSERT_TRUE(UCS_PTR_IS_PTR(request));
    EXPECT_EQ(wait(request), UCS_OK);
    EXPECT_EQ(UserArea::of(request).callbacks, 1);
  }
}

// MPI_Recv ignores what the call returns.
TEST_P(Requests, AnExternalRequestGetsStatusAndInfoEvenOnImmediateCompletion) {
  for (const size_t size : kEachProtocol) {
    for (const size_t room : {size, size - 1}) {
      send(link, pattern(size), 4);
      ASSERT_TRUE(arrived(receiver, 4));
      const ucp_request_param_t param{.op_attr_mask = UCP_OP_ATTR_FIELD_REQUEST,
                                      .request = external_request()};
      ucp_tag_recv_nbx(receiver.worker, buffer(room).data(), room, 0, kAnyTag, &param);
      ucp_tag_recv_info_t info{};
      EXPECT_EQ(test_until_done(param.request, info),
                room == size ? UCS_OK : UCS_ERR_MESSAGE_TRUNCATED);
      EXPECT_EQ(info.sender_tag, 4);
      EXPECT_EQ(info.length, size);
    }
  }
  expect_a_sound_pool();
}

TEST_P(Requests, TheNbrCallsUseTheCallersRequests) {
  for (const size_t size : kEachProtocol) {
    const std::string& data = new_call(pattern(size)).data;
    std::string& into = buffer(size);
    void* got = external_request();
    void* sent = external_request();
    ASSERT_EQ(ucp_tag_recv_nbr(receiver.worker, into.data(), size, kBytes, 1, kExact, got), UCS_OK);
    EXPECT_EQ(ucp_request_check_status(got), UCS_INPROGRESS);
    ucp_tag_recv_info_t info{};
    const ucs_status_t status = ucp_tag_send_nbr(link, data.data(), size, kBytes, 1, sent);
    EXPECT_EQ(status == UCS_INPROGRESS ? test_until_done(sent, info) : status, UCS_OK);
    EXPECT_EQ(test_until_done(got, info), UCS_OK);
    EXPECT_TRUE(into == data);
  }
}

TEST_P(Requests, FieldsOutsideTheMaskAreNotRead) {
  ucp_request_param_t garbage;
  std::memset(&garbage, 0xa5, sizeof(garbage));
  garbage.op_attr_mask = 0;
  ucp_ep_params_t ep_params;
  std::memset(&ep_params, 0xa5, sizeof(ep_params));
  ep_params.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS;
  const std::string unaligned = "-" + receiver.address();
  ep_params.address = reinterpret_cast<const ucp_address_t*>(&unaligned[1]);
  ucp_ep_h ep = nullptr;
  ASSERT_EQ(ucp_ep_create(sender.worker, &ep_params, &ep), UCS_OK);

  std::string& into = buffer(1);
  void* got = ucp_tag_recv_nbx(receiver.worker, into.data(), 1, 1, kExact, &garbage);
  EXPECT_EQ(wait(ucp_tag_send_sync_nbx(ep, "a", 1, 1, &garbage)), UCS_OK);
  EXPECT_EQ(wait(got), UCS_OK);
  EXPECT_EQ(into, "a");
  EXPECT_EQ(wait(ucp_ep_close_nbx(ep, &garbage)), UCS_OK);
}

TEST_P(Requests, ACallbackMayStartTheNextOperation) {
  static std::function<void()> answer;
  answer = [&] { send(link, pattern(kRendezvous), 2); };
  void* request = post_receive(buffer(1), 1);
  UserArea::of(request).then = [](void* completed) {
    ucp_request_free(completed);
    answer();
  };
  EXPECT_EQ(wait(ucp_tag_send_nbx(link, "a", 1, 1, &kPlain)), UCS_OK);
  EXPECT_TRUE(received(receive(receiver, kRendezvous, 2), pattern(kRendezvous)));
}

// MPICH always copies 4096 bytes. Open MPI also asks for the network's part alone.
TEST_P(Requests, AnAddressInEitherFormMayBeCopiedAsAWholePage) {
  for (const uint32_t flags : {0U, uint32_t{UCP_WORKER_ADDRESS_FLAG_NET_ONLY}}) {
    ucp_worker_attr_t attr{
        .field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS | UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS,
        .address_flags = flags};
    ASSERT_EQ(ucp_worker_query(receiver.worker, &attr), UCS_OK);
    EXPECT_LE(attr.address_length, 4096);
    const std::string page(reinterpret_cast<const char*>(attr.address), 4096);
    ucp_worker_release_address(receiver.worker, attr.address);
    EXPECT_TRUE(delivers(sender.connect(page), receiver));
  }
}

// Runtimes choose their paths by it.
TEST(Library, HasTheVersionOfItsUcxAndServesManyThreads) {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned release = 0;
  ucp_get_version(&major, &minor, &release);
  EXPECT_EQ(UCP_VERSION(major, minor), UCP_API_VERSION);
  ucp_lib_attr_t attr{.field_mask = UCP_LIB_ATTR_FIELD_MAX_THREAD_LEVEL};
  ASSERT_EQ(ucp_lib_query(&attr), UCS_OK);
  EXPECT_EQ(attr.max_thread_level, UCS_THREAD_MODE_MULTI);
}

// Open MPI's one-sided component loops until it does.
TEST_P(Requests, ProgressComesToReturnZero) {
  ASSERT_TRUE(delivers(link, receiver, kRendezvous));
  send(link, pattern(kRendezvous), 1);
  EXPECT_TRUE(eventually([&] { return ucp_worker_progress(sender.worker) == 0; }));
}

}  // namespace
}  // namespace ucxft::test
