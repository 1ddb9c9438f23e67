// Tag messages: sizes, matching, order, probes, cancellation and the unexpected budget.

#include <sys/mman.h>

#include "gtest/ucp/fixture.h"

namespace ucxft::test {
namespace {

class Tag : public PairTest {
 protected:
  Call& receive_probed(ucp_tag_message_h message, size_t size) {
    Call& call = new_call(std::string(size, 0));
    const ucp_request_param_t param = call.as_tag_receive();
    return call.started(
        ucp_tag_msg_recv_nbx(receiver.worker, call.data.data(), size, message, &param));
  }
};
ON_EVERY_TRANSPORT(Tag);

// Around the inline limits, one piece, each transport's eager limit, a stripe and a chunk.
std::vector<size_t> sizes_around_each_switch() {
  std::vector<size_t> sizes{0, 1, 3'000'001};
  for (size_t size = 2; size < 300; size += 7) {
    sizes.push_back(size);
  }
  for (const size_t kilobytes : {8, 16, 32, 128, 256, 512}) {
    sizes.insert(sizes.end(), {kilobytes * 1024 - 1, kilobytes * 1024, kilobytes * 1024 + 1});
  }
  return sizes;
}

TEST_P(Tag, ExpectedMessagesOfEverySizeArrive) {
  for (const size_t size : sizes_around_each_switch()) {
    ASSERT_TRUE(delivers(link, receiver, size)) << size;
  }
}

TEST_P(Tag, UnexpectedMessagesOfEverySizeArriveAndWriteNothingBeyondTheirEnd) {
  for (const size_t size : sizes_around_each_switch()) {
    const Call& sent = send(link, pattern(size, size), size);
    ASSERT_TRUE(arrived(receiver, size));
    const Call& got = receive(receiver, size + 8, size);
    ASSERT_TRUE(received(got, sent.data)) << size;
    EXPECT_EQ(got.data.substr(size), std::string(8, 0));
    EXPECT_EQ(got.info.sender_tag, size);
    EXPECT_EQ(wait(sent), UCS_OK);
  }
}

TEST_P(Tag, SynchronousSendEndsOnlyOnceItIsMatched) {
  for (const size_t size : {size_t{0}, kOnePiece, kManyPieces, kRendezvous}) {
    const Call& sent = send_sync(link, pattern(size), 1);
    ASSERT_TRUE(arrived(receiver, 1));
    progress_a_while();
    EXPECT_FALSE(sent.done()) << size;
    EXPECT_TRUE(received(receive(receiver, size, 1), sent.data));
    EXPECT_EQ(wait(sent), UCS_OK);

    const Call& expected = receive(receiver, size, 2);
    EXPECT_EQ(wait(send_sync(link, sent.data, 2)), UCS_OK);
    EXPECT_TRUE(received(expected, sent.data));
  }
}

TEST_P(Tag, MessagesOfMixedProtocolsMatchInTheOrderSent) {
  for (const ucp_tag_t mask : {kExact, kAnyTag}) {
    std::vector<const Call*> sent;
    sent.reserve(30);
    for (size_t i = 0; i < 30; ++i) {
      sent.push_back(&send(link, pattern(kEachProtocol[i * i % 7 % 3] + i, i), 5));
    }
    for (const Call* message : sent) {
      ASSERT_TRUE(received(receive(receiver, 2 * kRendezvous, 5, mask), message->data));
    }
  }
}

TEST_P(Tag, TheOldestFittingReceiveMatchesWhetherExactOrWildcard) {
  const Call& other = receive(receiver, 8, 0x20, 0xf0);
  const std::array fitting{&receive(receiver, 8, 0x1f, 0xf0), &receive(receiver, 8, 0x11),
                           &receive(receiver, 8, 0, kAnyTag), &receive(receiver, 8, 0x11)};
  for (size_t i = 0; i < fitting.size(); ++i) {
    send(link, std::to_string(i), 0x11);
  }
  for (size_t i = 0; i < fitting.size(); ++i) {
    EXPECT_TRUE(received(*fitting[i], std::to_string(i)));
    EXPECT_EQ(fitting[i]->info.sender_tag, 0x11);
  }
  EXPECT_FALSE(other.done());
}

TEST_P(Tag, AReceiveSkipsUnexpectedMessagesThatDoNotFit) {
  constexpr ucp_tag_t kTopBit = ucp_tag_t{1} << 63;
  send(link, "a", 1);
  send(link, "b", kTopBit | 1);
  send(link, "c", 2);
  send(link, "d", kTopBit);
  ASSERT_TRUE(arrived(receiver, kTopBit));
  EXPECT_TRUE(received(receive(receiver, 1, 2), "c"));
  EXPECT_TRUE(received(receive(receiver, 1, kTopBit, kTopBit), "b"));
  EXPECT_TRUE(received(receive(receiver, 1, 0, kAnyTag), "a"));
  EXPECT_TRUE(received(receive(receiver, 1, 0, kAnyTag), "d"));
}

TEST_P(Tag, AProbeThatRemovesHidesTheMessageFromAllButItsMatchedReceive) {
  for (const size_t size : kEachProtocol) {
    ucp_tag_recv_info_t info{};
    EXPECT_EQ(ucp_tag_probe_nb(receiver.worker, 0, kAnyTag, 1, &info), nullptr);
    const Call& first = send(link, pattern(size, 1), 7);
    const Call& second = send(link, pattern(size, 2), 7);
    ASSERT_TRUE(arrived(receiver, 7));
    ucp_tag_message_h message = ucp_tag_probe_nb(receiver.worker, 0, kAnyTag, 1, &info);
    ASSERT_NE(message, nullptr);
    EXPECT_EQ(info.sender_tag, 7);
    EXPECT_EQ(info.length, size);
    EXPECT_TRUE(received(receive(receiver, size, 7), second.data));
    EXPECT_TRUE(received(receive_probed(message, size), first.data));
    EXPECT_EQ(wait(first), UCS_OK);
  }
}

TEST_P(Tag, AMatchedReceiveRefusesAMessageThatWasNotRemoved) {
  send(link, "a", 7);
  ASSERT_TRUE(arrived(receiver, 7));
  ucp_tag_recv_info_t info;
  EXPECT_EQ(receive_probed(ucp_tag_probe_nb(receiver.worker, 7, kExact, 0, &info), 1).status,
            UCS_ERR_INVALID_PARAM);
  EXPECT_TRUE(log.took("`remove`"));
  EXPECT_TRUE(received(receive(receiver, 1, 7), "a"));
}

TEST_P(Tag, CancelEndsAnUnmatchedReceiveAtOnceAndLosesNoMessage) {
  for (const ucp_tag_t mask : {kExact, kAnyTag}) {
    const Call& cancelled = receive(receiver, 8, 1, mask);
    const Call& kept = receive(receiver, 8, 1, mask);
    ucp_request_cancel(receiver.worker, cancelled.request);
    EXPECT_EQ(cancelled.status, UCS_ERR_CANCELED);
    send(link, "a", 1);
    EXPECT_TRUE(received(kept, "a"));
  }
}

TEST_P(Tag, CancelLeavesSendsAndMatchedReceivesAlone) {
  const Call& sent = send(link, pattern(kRendezvous), 1);
  ucp_request_cancel(sender.worker, sent.request);
  ASSERT_TRUE(arrived(receiver, 1));
  const Call& matched = receive(receiver, kRendezvous, 1);
  ASSERT_NE(matched.request, nullptr);
  ucp_request_cancel(receiver.worker, matched.request);
  EXPECT_TRUE(received(matched, sent.data));
  EXPECT_EQ(wait(sent), UCS_OK);
}

TEST_P(Tag, TruncationNamesTheTagStaysInTheBufferAndSparesTheSender) {
  for (const size_t size : kEachProtocol) {
    for (const bool expected : {true, false}) {
      const Call& sent = send_sync(link, pattern(size), 9);
      ASSERT_TRUE(expected || arrived(receiver, 9));
      Call& got = new_call(std::string(size, 0));
      const ucp_request_param_t param =
          got.as_tag_receive({.op_attr_mask = UCP_OP_ATTR_FLAG_NO_IMM_CMPL});
      got.started(ucp_tag_recv_nbx(receiver.worker, got.data.data(), size - 1, 0, kAnyTag, &param));
      EXPECT_EQ(wait(got), UCS_ERR_MESSAGE_TRUNCATED);
      EXPECT_EQ(got.info.sender_tag, 9);
      EXPECT_EQ(got.data.back(), 0);
      EXPECT_EQ(wait(sent), UCS_OK);
      EXPECT_TRUE(delivers(link, receiver, size));
    }
  }
}

TEST_P(Tag, AFloodThatFillsEveryQueueKeepsItsOrder) {
  constexpr size_t kMessages = 2000;
  const auto message = [](size_t i) { return pattern(i * 37 % 2500, i); };
  for (size_t i = 0; i < kMessages; ++i) {
    send(link, message(i), i % 3);
  }
  for (size_t i = 0; i < kMessages; ++i) {
    ASSERT_TRUE(received(receive(receiver, 2500, 0, kAnyTag), message(i))) << i;
  }
}

class LowThreshold : public PairTest {
 protected:
  LowThreshold() : PairTest({{{"RNDV_THRESH", "1k"}}}) {}
};
ON_EVERY_TRANSPORT(LowThreshold);

TEST_P(LowThreshold, IsTheFirstSizeThatWaitsForItsReceive) {
  EXPECT_EQ(wait(send(link, pattern(1023), 1)), UCS_OK);
  const Call& waiting = send(link, pattern(1024), 2);
  ASSERT_TRUE(arrived(receiver, 2));
  progress_a_while();
  EXPECT_FALSE(waiting.done());
  EXPECT_TRUE(received(receive(receiver, 1024, 2), waiting.data));
}

class SmallBudget : public PairTest {
 protected:
  SmallBudget() : PairTest({{{"MAX_UNEXPECTED", "64k"}}}) {}
};
ON_EVERY_TRANSPORT(SmallBudget);

TEST_P(SmallBudget, KeepsDataAtTheSenderUntilTheReceiverCatchesUp) {
  constexpr size_t kSize = 4000;
  std::vector<const Call*> sent;
  while (sent.empty() || sent.back()->done()) {
    ASSERT_LT(sent.size(), 200) << "the sender is never held back";
    sent.push_back(&send(link, pattern(kSize, sent.size()), sent.size()));
    ASSERT_TRUE(arrived(receiver, sent.size() - 1));
  }
  EXPECT_GT(sent.size(), 4);
  for (const Call* message : sent) {
    ASSERT_TRUE(received(receive(receiver, kSize, 0, kAnyTag), message->data));
  }
  EXPECT_TRUE(progress_until([&] {
    const bool eager = send(link, "a", 1).done();
    return received(receive(receiver, 1, 1), "a") && eager;
  }));
}

#ifndef __SANITIZE_ADDRESS__
// Maps one small file again and again, so that gigabytes take little memory. The ends are private.
class HugeBuffer {
 public:
  static constexpr size_t kWindow = size_t{8} << 20;
  static constexpr size_t kSize = (size_t{4} << 30) + kWindow;

  HugeBuffer() {
    const int file = memfd_create("window", 0);
    EXPECT_EQ(ftruncate(file, kWindow), 0);
    for (size_t at = kWindow; at < kSize - kWindow; at += kWindow) {
      EXPECT_EQ(mmap(data + at, kWindow, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0),
                data + at);
    }
    ::close(file);
  }
  ~HugeBuffer() { munmap(data, kSize); }

  char* const data = static_cast<char*>(mmap(nullptr, kSize, PROT_READ | PROT_WRITE,
                                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
};

using Huge = UcpTest;

// An offset cut to 32 bits would put the last window over the first.
TEST_F(Huge, AMessageOfOverFourGibibytesArrives) {
  constexpr size_t kWindow = HugeBuffer::kWindow;
  constexpr size_t kSize = HugeBuffer::kSize;
  constexpr std::array kWindows{size_t{0}, kWindow, kSize - kWindow};
  const HugeBuffer from;
  const HugeBuffer to;
  for (const size_t at : kWindows) {
    pattern(kWindow, at).copy(from.data + at, kWindow);
  }
  Node& sender = add_node();
  Node& receiver = add_node();
  Call& got = new_call();
  const ucp_request_param_t param = got.as_tag_receive();
  got.started(ucp_tag_recv_nbx(receiver.worker, to.data, kSize, 1, kExact, &param));
  ucs_status_ptr_t sent = ucp_tag_send_nbx(sender.connect(receiver), from.data, kSize, 1, &kPlain);
  // It may well take longer than one wait allows.
  for (int waits = 0; waits < 8 && wait(got) == UCS_INPROGRESS; ++waits) {
  }
  EXPECT_EQ(wait(sent), UCS_OK);
  EXPECT_EQ(got.status, UCS_OK);
  EXPECT_EQ(got.info.length, kSize);
  for (const size_t at : kWindows) {
    EXPECT_EQ(std::memcmp(from.data + at, to.data + at, kWindow), 0) << at;
  }
}
#endif

}  // namespace
}  // namespace ucxft::test
