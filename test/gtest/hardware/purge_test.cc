// The send queue's purge and the card's PSN, held against what really arrived.

#include <cstring>

#include "gtest/hardware/cards.h"
#include "gtest/uct_mlx5/queue/trial.h"
#include "uct_mlx5/self_test.h"

namespace ucxft::mlx5 {
namespace {

namespace cards = test::cards;

class CardTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!cards::are_mlx5()) {
      GTEST_SKIP() << "only an mlx5 card has this send queue";
    }
  }

  void open(size_t memory = Host::kSlots * Host::kSlotSize) {
    local_.emplace(cards::open_port(cards::rails().front().here), [] {}, memory);
    remote_.emplace(cards::open_port(cards::rails().front().there), [] {}, memory);
  }

  std::optional<Host> local_;
  std::optional<Host> remote_;
};

class Purge : public CardTest, public testing::WithParamInterface<Writer> {
 protected:
  // The receiver takes only so many messages. Returns how many operations were reported.
  size_t expect_exact(Placement placement, uint32_t receives) {
    SCOPED_TRACE(testing::Message()
                 << placement.blocks_to_end << " blocks to the end, " << receives << " receives");
    Trial trial(*local_, *remote_, GetParam(), placement, receives);
    remote_->await("the messages", [&] { return trial.take_receives() == receives; });
    EXPECT_EQ(trial.purge(trial.fail()), UCS_OK) << trial.sender.queue->fault();
    trial.expect_exact_purge();
    return trial.sender.owner.reported.size();
  }

  [[nodiscard]] static uint32_t messages() {
    return std::ranges::count_if(script_for(GetParam()), [](const Step& step) {
      return step.opcode && is_message(*step.opcode);
    });
  }
};

TEST_P(Purge, IsExactWhenTheQueueStallsAtEachMessage) {
  open();
  for (uint32_t receives = 0; receives < messages(); ++receives) {
    EXPECT_GT(expect_exact({}, receives), 0);
  }
  expect_exact({}, messages());
}

TEST_P(Purge, IsExactWhereverTheRingEndsAndThePsnWraps) {
  open();
  for (uint32_t shift = 1; shift <= 40 && !HasFailure(); ++shift) {
    EXPECT_GT(expect_exact({shift, shift}, shift % messages()), 0);
  }
}

INSTANTIATE_TEST_SUITE_P(, Purge, testing::Values(Writer::kBuilder, Writer::kVerbs), writer_name);

class Token : public CardTest {
 protected:
  // At the smallest MTU it lasts several times as long as a move to the error state.
  static constexpr uint32_t kLong = 32 << 20;

  // Stops the receiver under one long message, until that has hit the message's middle three
  // times. The PSN must say, to the byte, what is in the receiver's memory.
  void cut_inside(Opcode opcode) {
    open(kLong);
    std::memset(local_->memory.data(), 0x5a, kLong);
    for (int tries = 0, inside = 0; inside < 3 && !HasFailure(); ++tries) {
      ASSERT_LT(tries, 40) << "the message was always whole before the receiver had stopped";
      inside += cut_once(opcode, Psn(0 - 1 - 7 * tries)) < kLong ? 1 : 0;
    }
  }

 private:
  // Returns the number of bytes that arrived.
  size_t cut_once(Opcode opcode, Psn first) {
    std::vector<std::byte>& target = remote_->memory;
    std::memset(target.data(), 0, kLong);
    End sender(*local_, false);
    End receiver(*remote_, true);
    sender.pair.connect(receiver.pair, first);
    receiver.pair.connect(sender.pair, first);
    receiver.pair.post_receive(0, kLong);
    sender.use_library({.first_psn = first});
    receiver.use_library({.first_psn = first});
    const std::array gather{Sge{local_->address(0), kLong, local_->mr->lkey}};
    EXPECT_EQ(opcode == Opcode::kSend
                  ? sender.queue->post_send({}, gather)
                  : sender.queue->post_write({remote_->address(0), remote_->mr->rkey}, gather),
              UCS_OK);
    sender.queue->ring_doorbell();
    remote_->await("the first packet",
                   [&] { return std::atomic_ref(target[0]).load() != std::byte{0}; });

    // The sender goes on meanwhile, as it would after a fault that only the receiver saw.
    receiver.invalidate();
    const size_t messages = receiver.pair.drain_receives().size();
    const RxToken token = receiver.invalidation->read_token(MessageCount(messages));
    const auto* gap = static_cast<const std::byte*>(std::memchr(target.data(), 0, kLong));
    const size_t arrived = gap != nullptr ? gap - target.data() : kLong;
    sender.invalidate();
    EXPECT_EQ(std::memchr(target.data() + arrived, 0x5a, kLong - arrived), nullptr)
        << "data was placed out of order, or after the invalidation";
    EXPECT_EQ(token.next_psn.value_or(first).since(first) * QueuePair::kMtu, arrived);
    EXPECT_EQ(receiver.invalidation->read_token(token.messages), token) << "the PSN has moved";

    EXPECT_EQ(sender.queue->purge(token, sender.owner.callback()), UCS_OK) << sender.queue->fault();
    EXPECT_EQ(sender.owner.reported.size(), arrived < kLong ? 1 : 0);
    for (const Operation& operation : sender.owner.reported) {
      EXPECT_EQ(operation.delivered_bytes, opcode == Opcode::kWrite ? arrived : 0);
    }
    return arrived;
  }
};

TEST_F(Token, IsExactOnAnIdleQueuePair) {
  EXPECT_NO_THROW(run_psn_self_test(cards::open_port(cards::rails().front().here)));
}

TEST_F(Token, IsExactInsideAWrite) { cut_inside(Opcode::kWrite); }
TEST_F(Token, IsExactInsideASend) { cut_inside(Opcode::kSend); }

}  // namespace
}  // namespace ucxft::mlx5
