// Flushing, closing, and a peer that leaves.

#include "gtest/ucp/fixture.h"

namespace ucxft::test {
namespace {

constexpr size_t kLongTransfer = size_t{24} << 20;

class Closing : public PairTest {};
ON_EVERY_TRANSPORT(Closing);

TEST_P(Closing, EveryKindOfFlushEnds) {
  const ucp_send_callback_t ignore = [](void* /*request*/, ucs_status_t /*status*/) {};
  const std::array<std::function<ucs_status_t()>, 6> flushes{
      [&] { return wait(flush(link)); },
      [&] { return wait(ucp_ep_flush_nb(link, 0, ignore)); },
      [&] { return ucp_ep_flush(link); },
      [&] { return wait(ucp_worker_flush_nbx(sender.worker, &kPlain)); },
      [&] { return wait(ucp_worker_flush_nb(sender.worker, 0, ignore)); },
      [&] { return ucp_worker_flush(sender.worker); }};
  for (const auto& flush_and_wait : flushes) {
    EXPECT_EQ(flush_and_wait(), UCS_OK);
    send(link, "a", 1);
    EXPECT_EQ(flush_and_wait(), UCS_OK);
    EXPECT_TRUE(received(receive(receiver, 1, 1), "a"));
  }
}

TEST_P(Closing, EveryKindOfUnforcedCloseDeliversWhatWasSent) {
  const std::array<std::function<ucs_status_t(ucp_ep_h)>, 4> closes{
      [&](ucp_ep_h ep) { return wait(close(ep)); },
      [&](ucp_ep_h ep) { return wait(ucp_ep_close_nb(ep, UCP_EP_CLOSE_MODE_FLUSH)); },
      [&](ucp_ep_h ep) { return wait(ucp_disconnect_nb(ep)); },
      [&](ucp_ep_h ep) { return ucp_ep_destroy(ep), UCS_OK; }};
  for (const auto& close_and_wait : closes) {
    ucp_ep_h ep = sender.connect(receiver);
    std::vector<std::pair<const Call*, const Call*>> messages;
    messages.reserve(kEachProtocol.size());
    for (const size_t size : kEachProtocol) {
      messages.emplace_back(&receive(receiver, size, 1), &send(ep, pattern(size), 1));
    }
    EXPECT_EQ(close_and_wait(ep), UCS_OK);
    for (const auto& [got, sent] : messages) {
      EXPECT_TRUE(received(*got, sent->data));
      EXPECT_EQ(wait(*sent), UCS_OK);
    }
  }
}

TEST_P(Closing, AForcedCloseCancelsAnOfferAndSparesOtherEndpoints) {
  ucp_ep_h closed = sender.connect(receiver);
  const Call& cancelled = send(closed, pattern(kRendezvous), 1);
  const Call& synchronous = send_sync(closed, "a", 2);
  const Call& spared = send(link, pattern(kRendezvous), 3);
  ASSERT_TRUE(arrived(receiver, 3));
  EXPECT_EQ(wait(close(closed, UCP_EP_CLOSE_FLAG_FORCE)), UCS_OK);
  EXPECT_EQ(wait(cancelled), UCS_ERR_CANCELED);
  EXPECT_EQ(wait(synchronous), UCS_ERR_CANCELED);
  ASSERT_TRUE(delivers(link, receiver));  // so the receiver has heard of it
  EXPECT_TRUE(received(receive(receiver, kRendezvous, 3), spared.data));
  EXPECT_TRUE(UCS_STATUS_IS_ERR(wait(receive(receiver, kRendezvous, 1))));
  EXPECT_TRUE(received(receive(receiver, 1, 2), "a"));
  EXPECT_TRUE(delivers(link, receiver));
}

class Parting : public PairTest {
 protected:
  // Returns the send and the receive of a message that is on its way, unless it was very quick.
  std::pair<Call&, Call&> start_long_transfer(ucp_ep_h ep) {
    Call& got = receive(receiver, kLongTransfer, 1);
    Call& sent = send(ep, pattern(kLongTransfer), 1);
    send(link, "after the offer", 2);
    EXPECT_TRUE(arrived(receiver, 2));
    progress();
    return {sent, got};
  }

  void expect_an_error_or_the_right_data(const Call& got) {
    EXPECT_TRUE(UCS_STATUS_IS_ERR(wait(got)) || received(got, pattern(kLongTransfer)));
  }
};
ON_EVERY_NETWORK(Parting);

TEST_P(Parting, AForcedCloseInMidTransferEndsItAndSparesOtherEndpoints) {
  ucp_ep_h closed = sender.connect(receiver);
  const auto [sent, got] = start_long_transfer(closed);
  EXPECT_EQ(wait(ucp_ep_close_nb(closed, UCP_EP_CLOSE_MODE_FORCE)), UCS_OK);
  EXPECT_NE(wait(sent), UCS_INPROGRESS);
  expect_an_error_or_the_right_data(got);
  EXPECT_TRUE(delivers(link, receiver, kRendezvous));
  EXPECT_TRUE(link.errors.empty());
}

// The receiver's card, and its keeper, go on reading unless they are stopped.
TEST_P(Parting, ABufferThatIsReusedAfterAForcedCloseDoesNotPassForTheMessage) {
  const auto [sent, got] = start_long_transfer(link);
  receiver.away = true;
  EXPECT_EQ(wait(close(link, UCP_EP_CLOSE_FLAG_FORCE)), UCS_OK);
  ASSERT_NE(wait(sent), UCS_INPROGRESS);
  std::memset(sent.data.data(), 0, kLongTransfer);
  for (int i = 0; i < 20; ++i) {
    progress_a_while();
  }
  receiver.away = false;
  expect_an_error_or_the_right_data(got);
}

class PartingOnTcp : public Parting {
 protected:
  // Inside a callback, where not even the keeper reads for it.
  void while_receiver_is_held(std::function<void()> action) {
    const ucp_request_param_t param{
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
        .cb = {.recv = [](void*, ucs_status_t, const ucp_tag_recv_info_t*,
                          void* held) { (*static_cast<std::function<void()>*>(held))(); }},
        .user_data = &action};
    void* request = ucp_tag_recv_nbx(receiver.worker, nullptr, 0, 99, kExact, &param);
    receiver.away = true;
    ucp_request_cancel(receiver.worker, request);
    EXPECT_EQ(wait(request), UCS_ERR_CANCELED);
    receiver.away = false;
  }
};
ON_TRANSPORTS(PartingOnTcp, Transport::kTcp);

TEST_P(PartingOnTcp, LentPagesThatAreReusedInTheReceiversSocketDoNotPassForTheMessage) {
  constexpr size_t kLent = 400'000;
  ASSERT_TRUE(delivers(link, receiver, kLongTransfer));  // so that the socket can hold it all
  send(link, pattern(kLongTransfer), 1);
  Call& sent = send(link, std::string(kLent, 'a'), 2);
  ASSERT_TRUE(arrived(receiver, 2));
  progress_a_while();

  const Call* got = nullptr;
  while_receiver_is_held([&] {
    got = &receive(receiver, kLent, 2);
    progress_a_while();
    EXPECT_EQ(wait(close(link, UCP_EP_CLOSE_FLAG_FORCE)), UCS_OK);
    EXPECT_EQ(wait(sent), UCS_ERR_CANCELED);
    std::ranges::fill(sent.data, 'b');
  });
  ASSERT_NE(got, nullptr);
  EXPECT_TRUE(UCS_STATUS_IS_ERR(wait(*got)));
  EXPECT_EQ(got->data.front(), 'b') << "the pages were not lent";
}

TEST_P(Parting, ASenderThatLeavesInMidTransferEndsTheReceive) {
  const auto [sent, got] = start_long_transfer(link);
  sender.destroy_worker();
  std::memset(sent.data.data(), 0, kLongTransfer);
  expect_an_error_or_the_right_data(got);
}

TEST_P(Parting, AReceiverThatLeavesInMidTransferEndsTheSendAndIsWrittenNoMore) {
  const auto [sent, got] = start_long_transfer(link);
  receiver.destroy_worker();
  std::memset(got.data.data(), 0, kLongTransfer);
  EXPECT_NE(wait(sent), UCS_INPROGRESS);
  EXPECT_TRUE(got.data == std::string(kLongTransfer, 0));
}

TEST_P(Parting, AWorkerThatIsDestroyedAtOnceStillDeliversItsCompletedSends) {
  for (size_t i = 0; i < 100; ++i) {
    ASSERT_EQ(send(link, pattern(kOnePiece, i), 1).status, UCS_OK);
  }
  sender.destroy_worker();
  for (size_t i = 0; i < 100; ++i) {
    ASSERT_TRUE(received(receive(receiver, kOnePiece, 1), pattern(kOnePiece, i)));
  }
}

TEST_P(Parting, APeerThatLeftFailsSendsButNotTheClose) {
  const Call& offered = send(link, pattern(kRendezvous), 1);
  const Call& synchronous = send_sync(link, "a", 2);
  ASSERT_TRUE(arrived(receiver, 2));
  receiver.destroy_worker();
  EXPECT_EQ(wait(offered), UCS_ERR_CONNECTION_RESET);
  EXPECT_EQ(wait(synchronous), UCS_ERR_CONNECTION_RESET);
  EXPECT_EQ(wait(send(link, "a", 1)), UCS_ERR_CONNECTION_RESET);
  EXPECT_EQ(wait(flush(link)), UCS_OK);
  EXPECT_EQ(link.errors, std::vector{UCS_ERR_CONNECTION_RESET});
  EXPECT_EQ(wait(close(link)), UCS_OK);
}

TEST_P(Parting, AnErrorHandlerMayCloseItsEndpointAndAnother) {
  Link& second = sender.connect(receiver);
  link.on_error = second.on_error = [&] {
    close(link, UCP_EP_CLOSE_FLAG_FORCE);
    close(second);
  };
  const Call& offered = send(link, pattern(kRendezvous), 1);
  ASSERT_TRUE(arrived(receiver, 1));
  receiver.destroy_worker();
  EXPECT_TRUE(UCS_STATUS_IS_ERR(wait(offered)));
  progress_a_while();
  EXPECT_EQ(link.errors.size() + second.errors.size(), 1);
  Node& another = add_node();
  EXPECT_TRUE(delivers(sender.connect(another), another));
}

}  // namespace
}  // namespace ucxft::test
