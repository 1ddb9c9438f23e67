// The queue's accounting and the purge's rules, on plain memory.
#include "ucxft/mlx5/send_queue.h"

#include <endian.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <optional>
#include <random>

#include "gtest/uct_mlx5/queue/queue_memory.h"
#include "gtest/uct_mlx5/queue/recorder.h"

namespace ucxft::mlx5 {
namespace {

using Ids = std::vector<uintptr_t>;

// All three counters wrap within a few WQEs.
constexpr uint32_t kBlocks = 16;
constexpr uint32_t kMtu = 256;
constexpr SendQueueConfig kConfig = {.qpn = 0x4321,
                                     .mtu = PathMtu(kMtu),
                                     .first_psn = Psn(Psn::kMask - 1),
                                     .first_index = WqeIndex(WqeIndex::kMask - 1),
                                     .messages_sent = MessageCount(MessageCount::kMask),
                                     .is_bare_grant = is_empty_send_with_immediate};

std::array<Sge, 1> list(uint32_t length) { return {{{0x1000, length, 1}}}; }

RxToken token(std::optional<uint32_t> packets, uint32_t messages) {
  return {packets ? std::optional(kConfig.first_psn + *packets) : std::nullopt,
          kConfig.messages_sent + messages};
}

// A queue whose operations and flushes get the contexts 1, 2, 3...
struct Bench {
  explicit Bench(const SendQueueConfig& config = kConfig) : queue(memory.qp(), config, owner) {}

  void attached(ucs_status_t status, Buffer buffer = Buffer::kUser) {
    ASSERT_EQ(status, UCS_OK);
    queue.attach(context(++contexts), buffer);
  }
  void send(uint32_t length) { attached(queue.post_send({}, list(length))); }
  void put(uint32_t length) { attached(queue.post_write({0x2000, 2}, list(length))); }
  void get(uint32_t length) { attached(queue.post_read({0x2000, 2}, list(length))); }
  void flush() { ASSERT_EQ(queue.attach_flush(context(++contexts)), UCS_INPROGRESS); }
  void grant() { ASSERT_EQ(queue.post_send_inline({}, {}, {.immediate = 5}), UCS_OK); }
  ucs_status_t purge(const RxToken& token) { return queue.purge(token, owner.callback()); }

  // The purge must be refused, and nothing called or changed.
  void expect_refused(const RxToken& token, Fault fault) {
    const auto bytes = memory.bytes;
    const auto state = [this] {
      return std::tuple(queue.consumer().value(), queue.free_blocks(), owner.completed.size());
    };
    const auto before = state();
    EXPECT_EQ(purge(token), to_status(fault));
    EXPECT_EQ(queue.fault(), fault);
    EXPECT_TRUE(owner.reported.empty() && state() == before && memory.bytes == bytes);
  }

  QueueMemory memory{kBlocks};
  Recorder owner;
  SendQueue queue;
  uintptr_t contexts = 0;
};

class Queue : public testing::Test, public Bench {};
class Purge : public Queue {};

TEST_F(Queue, KeepsOneBlockForTheFinalNop) {
  for (uint32_t i = 1; i < kBlocks; ++i) {
    EXPECT_EQ(queue.free_blocks(), kBlocks - i);
    send(1);
  }
  const auto bytes = memory.bytes;
  EXPECT_EQ(queue.post_nop(), UCS_ERR_NO_RESOURCE);
  EXPECT_EQ(memory.bytes, bytes);
  EXPECT_EQ(queue.post_final_nop(), UCS_OK);
  EXPECT_EQ(be32toh(memory.record[1]), (kConfig.first_index + kBlocks).value());
  EXPECT_EQ(queue.post_final_nop(), UCS_ERR_NO_RESOURCE);
}

TEST_F(Queue, RefusesWhatNoWqeCanCarry) {
  EXPECT_EQ(queue.post_send_inline(pattern_bytes(500), pattern_bytes(489)), UCS_ERR_EXCEEDS_LIMIT);
  EXPECT_EQ(queue.post_read({}, std::vector(62, list(1)[0])), UCS_ERR_EXCEEDS_LIMIT);
  EXPECT_EQ(queue.post_send(pattern_bytes(1), list(kMaxMessageSize)), UCS_ERR_EXCEEDS_LIMIT);
  EXPECT_EQ(queue.post_write({}, std::vector(2, list(1U << 31)[0])), UCS_ERR_EXCEEDS_LIMIT);
  EXPECT_TRUE(queue.idle());
}

TEST_F(Queue, CountsPsnsAndMessages) {
  send(kMtu + 1);
  put(kMtu);
  get(3 * kMtu);
  grant();
  ASSERT_EQ(queue.post_nop(), UCS_OK);
  ASSERT_EQ(queue.post_write({}, {}, {.immediate = 0}), UCS_OK);
  EXPECT_EQ(queue.next_psn(), kConfig.first_psn + 8);
  EXPECT_EQ(queue.messages_sent(), kConfig.messages_sent + 3);
}

TEST_F(Queue, NeverHasHalfThePsnRangeOutstanding) {
  put(kMaxMessageSize);  // A quarter of the range.
  for (uint32_t lap = 0; lap < 10; ++lap) {
    const WqeIndex older = queue.last_posted();
    ASSERT_EQ(queue.post_write({}, list(kMaxMessageSize)), UCS_ERR_NO_RESOURCE);
    put(kMaxMessageSize - kMtu);
    ASSERT_EQ(queue.post_write({}, list(1)), UCS_ERR_NO_RESOURCE);
    ASSERT_EQ(queue.retire(older), UCS_OK);
    const WqeIndex newer = queue.last_posted();
    put(kMaxMessageSize);
    ASSERT_EQ(queue.retire(newer), UCS_OK);
  }
  EXPECT_EQ(queue.next_psn(), kConfig.first_psn + (21 * (kMaxMessageSize / kMtu) - 10));
}

TEST_F(Queue, RetiresAllUpToTheCompletedWqe) {
  EXPECT_EQ(queue.attach_flush(context(9)), UCS_OK);
  send(1);
  attached(queue.post_send_inline(pattern_bytes(100), {}));
  const WqeIndex second = queue.last_posted();
  flush();
  get(1);
  EXPECT_EQ(queue.retire(second + 1), UCS_ERR_OUT_OF_RANGE);
  EXPECT_EQ(queue.retire(queue.producer()), UCS_ERR_OUT_OF_RANGE);
  ASSERT_EQ(queue.retire(second), UCS_OK);
  EXPECT_EQ(owner.completed, (Completions{{1, UCS_OK}, {2, UCS_OK}, {3, UCS_OK}}));
  EXPECT_EQ(queue.free_blocks(), kBlocks - 2);
  EXPECT_EQ(queue.retire(second), UCS_ERR_OUT_OF_RANGE);
}

TEST_F(Queue, LetsACompletionPostAgain) {
  send(1);
  owner.after_completion = [this] { send(1); };
  for (uintptr_t id = 1; id < 3 * kBlocks; ++id) {
    ASSERT_EQ(queue.retire(queue.last_posted()), UCS_OK);
    ASSERT_EQ(owner.completed.size(), id);
    ASSERT_EQ(owner.completed.back().first, id);
  }
}

TEST_F(Queue, BoundsFlushesAndAbandonsEverything) {
  send(1);
  for (uint32_t i = 0; i < kBlocks; ++i) {
    flush();
  }
  EXPECT_EQ(queue.attach_flush(context(99)), UCS_ERR_NO_RESOURCE);
  while (queue.free_blocks() > 0) {
    send(1);
  }
  queue.abandon(UCS_ERR_CANCELED);
  Completions expected;
  for (uintptr_t id = 1; id <= contexts; ++id) {
    expected.emplace_back(id, UCS_ERR_CANCELED);
  }
  EXPECT_EQ(owner.completed, expected);
  EXPECT_EQ(queue.post_nop(), UCS_ERR_NO_RESOURCE);
  EXPECT_EQ(queue.attach_flush(context(99)), UCS_ERR_NO_RESOURCE);
}

TEST_F(Queue, StaysHeldWhenLateCompletionsFreeBlocks) {
  send(1);
  queue.hold();
  ASSERT_EQ(queue.retire(queue.last_posted()), UCS_OK);
  EXPECT_EQ(queue.post_nop(), UCS_ERR_NO_RESOURCE);
}

TEST_F(Queue, AdoptsOnlyWhatItCanAccountFor) {
  SendQueue reader(memory.qp(), kConfig, owner);
  send(kMtu + 1);
  put(1);
  queue.ring_doorbell();
  memory.at(queue.last_posted().value(), 3) ^= std::byte{0x40};
  EXPECT_EQ(reader.adopt_posted(), UCS_ERR_UNSUPPORTED);
  EXPECT_TRUE(reader.idle());
  memory.at(queue.last_posted().value(), 3) ^= std::byte{0x40};
  ASSERT_EQ(reader.adopt_posted(), UCS_OK);
  EXPECT_EQ(reader.next_psn(), queue.next_psn());
  EXPECT_EQ(reader.messages_sent(), queue.messages_sent());
  EXPECT_EQ(reader.last_posted(), queue.last_posted());

  ASSERT_EQ(queue.retire(queue.last_posted()), UCS_OK);
  put(kMaxMessageSize);
  put(kMaxMessageSize - kMtu);
  queue.ring_doorbell();
  EXPECT_NE(reader.adopt_posted(), UCS_OK);
  EXPECT_EQ(reader.fault(), Fault::kTooManyPsns);
  memory.record[1] = htobe32((kConfig.first_index + kBlocks + 1).value());
  EXPECT_NE(reader.adopt_posted(), UCS_OK);
  EXPECT_EQ(reader.fault(), Fault::kQueueOverrun);
}

TEST(Doorbell, CopiesALoneWqeAndRingsABurstOnce) {
  for (const bool blueflame : {false, true}) {
    SendQueueConfig config = kConfig;
    config.blueflame = blueflame;
    Bench bench(config);
    const auto expect_rung = [&bench](uint32_t half, uint32_t size) {
      decltype(bench.memory.uar) expected{};
      for (uint32_t i = 0; i < size; ++i) {
        expected[half * QueueMemory::kRegisterHalf + i] =
            bench.memory.at(bench.queue.last_posted().value(), i);
      }
      bench.queue.ring_doorbell();
      EXPECT_EQ(std::exchange(bench.memory.uar, {}), expected);
      EXPECT_EQ(be32toh(bench.memory.record[1]), bench.queue.producer().value());
    };
    bench.attached(bench.queue.post_send_inline(pattern_bytes(150), {}));  // Across the ring's end.
    EXPECT_EQ(bench.memory.record[1], 0U);
    expect_rung(0, blueflame ? 3 * kBlockSize : 8);
    expect_rung(1, 0);
    bench.send(1);
    bench.send(1);
    expect_rung(1, 8);
    bench.attached(
        bench.queue.post_send_inline(pattern_bytes(250), {}));  // Larger than the register.
    expect_rung(0, 8);
  }
}

TEST_F(Purge, GoesOnAfterCallbackErrorsAndReturnsTheFirst) {
  for (int i = 0; i < 4; ++i) {
    send(1);
  }
  flush();
  owner.refusals = {{2, UCS_ERR_NO_MEMORY}, {4, UCS_ERR_CANCELED}, {5, UCS_ERR_TIMED_OUT}};
  EXPECT_EQ(purge(token(1, 1)), UCS_ERR_NO_MEMORY);
  EXPECT_EQ(queue.fault(), Fault::kNone);
  EXPECT_EQ(owner.reported_ids(), (Ids{2, 3, 4, 5}));
  EXPECT_EQ(
      owner.completed,
      (Completions{
          {1, UCS_OK}, {2, UCS_ERR_NO_MEMORY}, {4, UCS_ERR_CANCELED}, {5, UCS_ERR_TIMED_OUT}}));
  EXPECT_TRUE(queue.idle());
}

TEST_F(Purge, KeepsAFlushBehindAGetThatTheTokenHasPassed) {
  put(1);
  flush();
  get(1);
  send(1);
  flush();
  flush();
  EXPECT_EQ(purge(token(3, 1)), UCS_OK);
  EXPECT_EQ(owner.completed, (Completions{{1, UCS_OK}, {2, UCS_OK}, {4, UCS_OK}}));
  EXPECT_EQ(owner.reported_ids(), (Ids{3, 5, 6}));
}

TEST(Grant, IsAnOrdinaryMessageUnlessTheOwnerSaysSo) {
  for (const GrantPredicate predicate : {kConfig.is_bare_grant, GrantPredicate{}}) {
    SendQueueConfig config = kConfig;
    config.is_bare_grant = predicate;
    Bench bench(config);
    bench.grant();
    bench.attached(bench.queue.post_send_inline(pattern_bytes(1), {}, {.immediate = 6}));
    bench.attached(bench.queue.post_send_inline({}, {}));
    EXPECT_EQ(bench.purge(token(0, 0)), UCS_OK);
    EXPECT_EQ(bench.owner.reported_ids(), (predicate ? Ids{1, 2} : Ids{0, 1, 2}));
  }
}

TEST_F(Purge, RefusesABadTokenAndThenTakesAGoodOne) {
  send(1);
  ASSERT_EQ(queue.retire(queue.last_posted()), UCS_OK);
  send(2 * kMtu);
  send(1);
  expect_refused(token(0, 1), Fault::kPsnOutOfRange);
  expect_refused(token(5, 3), Fault::kPsnOutOfRange);
  expect_refused(token(Psn::kHalfRange + 1, 1), Fault::kPsnOutOfRange);
  expect_refused(token(1, 0), Fault::kCountOutOfRange);
  expect_refused(token(std::nullopt, 4), Fault::kCountOutOfRange);
  expect_refused(token(2, 2), Fault::kCountMismatch);
  expect_refused(token(4, 2), Fault::kCountMismatch);
  EXPECT_EQ(purge(token(3, 2)), UCS_OK);
  EXPECT_EQ(owner.reported_ids(), Ids{3});
}

TEST_F(Purge, RefusesAnUnknownOpcodeAtTheEndBeforeAnyCallback) {
  send(1);
  send(1);
  send(1);
  memory.at(queue.last_posted().value(), 3) = std::byte{0x25};
  expect_refused(token(1, 1), Fault::kUnknownOpcode);
}

TEST_F(Purge, RefusesAWqeThatHasSwallowedTheNext) {
  attached(queue.post_nop());
  const WqeIndex nop = queue.last_posted();
  get(1);
  memory.at(nop.value(), 7) = std::byte{5};
  expect_refused(token(1, 0), Fault::kStrayContext);
}

TEST_F(Purge, WithNoPsnDecidesAllButAPutNextToTheCut) {
  put(1);
  send(1);
  get(1);
  send(1);
  put(1);
  expect_refused(token(std::nullopt, 0), Fault::kPutInDoubt);
  expect_refused(token(std::nullopt, 2), Fault::kPutInDoubt);
  EXPECT_EQ(to_status(Fault::kPutInDoubt), kStatusPutInDoubt);
  EXPECT_EQ(purge(token(std::nullopt, 1)), UCS_OK);
  EXPECT_EQ(owner.completed, (Completions{{1, UCS_OK}, {2, UCS_OK}}));
  EXPECT_EQ(owner.reported_ids(), (Ids{3, 4, 5}));
}

TEST_F(Purge, CannotBeDisturbedByItsCallbackOrRepeated) {
  send(1);
  send(1);
  const auto meddle = [this](const Operation& operation) {
    EXPECT_EQ(queue.post_nop(), UCS_ERR_NO_RESOURCE);
    EXPECT_EQ(queue.retire(queue.last_posted()), UCS_ERR_OUT_OF_RANGE);
    EXPECT_EQ(purge(token(0, 0)), UCS_OK);
    return owner.callback()(operation);
  };
  EXPECT_EQ(queue.purge(token(0, 0), meddle), UCS_OK);
  EXPECT_EQ(purge(token(0, 0)), UCS_OK);
  EXPECT_EQ(owner.reported_ids(), (Ids{1, 2}));
  EXPECT_TRUE(owner.completed.empty());
}

TEST_F(Purge, MayBeCalledFromACompletion) {
  send(1);
  send(1);
  const WqeIndex second = queue.last_posted();
  send(1);
  owner.after_completion = [this] { EXPECT_EQ(purge(token(2, 2)), UCS_OK); };
  ASSERT_EQ(queue.retire(second), UCS_OK);
  EXPECT_EQ(owner.completed, (Completions{{1, UCS_OK}, {2, UCS_OK}}));
  EXPECT_EQ(owner.reported_ids(), Ids{3});
}

TEST(CorruptQueue, IsRefusedWholeOrAccountsForEveryContext) {
  size_t refused = 0;
  constexpr uint32_t kSeeds = 20000;
  for (uint32_t seed = 0; seed < kSeeds; ++seed) {
    std::minstd_rand random(seed + 1);
    Bench bench;
    bench.send(600);
    bench.attached(bench.queue.post_send_inline(pattern_bytes(8), pattern_bytes(100)));
    bench.put(700);
    bench.flush();
    bench.grant();
    bench.attached(bench.queue.post_nop());
    bench.get(300);
    bench.attached(bench.queue.post_send(pattern_bytes(20), std::vector(3, list(9)[0])));
    for (uint32_t hits = 1 + random() % 4; hits > 0; --hits) {
      const uint32_t block = random() % bench.queue.outstanding_blocks();
      const uint32_t offset = random() % (random() % 2 == 0 ? 8 : kBlockSize);
      bench.memory.at((kConfig.first_index + block).value(), offset) ^= std::byte{1}
                                                                        << random() % 8;
    }

    const ucs_status_t status = bench.purge(token(5, 2));
    Ids settled = bench.owner.reported_ids();
    if (status != UCS_OK) {
      ++refused;
      ASSERT_TRUE(settled.empty() && bench.owner.completed.empty()) << "seed " << seed;
      bench.queue.abandon(status);
    }
    std::erase(settled, 0);
    for (const auto& completion : bench.owner.completed) {
      settled.push_back(completion.first);
    }
    std::ranges::sort(settled);
    ASSERT_EQ(settled, (Ids{1, 2, 3, 4, 5, 6, 7})) << "seed " << seed;
  }
  EXPECT_GT(refused, 0U);
  EXPECT_LT(refused, kSeeds);
}

}  // namespace
}  // namespace ucxft::mlx5
