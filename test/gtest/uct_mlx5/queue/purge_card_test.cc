// Cuts a connection on the software card at every packet. test/gtest/hardware cuts real ones.

#include "gtest/uct_mlx5/queue/trial.h"
#include "softnic/softnic.h"

namespace ucxft::mlx5 {
namespace {

constexpr int kSender = 0;
constexpr int kReceiver = 1;
constexpr uint32_t kAll = UINT32_MAX;

// How many packets of each direction get through.
struct Cut {
  uint32_t requests = kAll;
  uint32_t responses = kAll;
  bool lose_acks = false;  // Of those responses. READ and atomic responses still arrive.
};

class CutTrial : public Trial {
 public:
  using Trial::Trial;

  // Lets the cut's packets through, invalidates both ends and returns the receiver's token.
  RxToken fail_after(Cut cut) {
    softnic::read_doorbells();
    while (const auto packet = softnic::next_packet()) {
      const bool passes = packet->is_request()
                              ? requests++ < cut.requests
                              : responses++ < cut.responses && !(cut.lose_acks && packet->is_ack());
      passes ? softnic::deliver_next() : softnic::drop_next();
    }
    return fail();
  }

  uint32_t requests = 0;  // That were put on the wire, like the responses.
  uint32_t responses = 0;
};

class Card : public testing::Test {
 protected:
  Card() {
    softnic::reset({.mode = softnic::Mode::kStepped});
    const auto cards = verbs::open_cards();
    local_.emplace(verbs::Port::open(cards.at(kSender), 1, {}, {}).value(),
                   softnic::run_until_quiet);
    remote_.emplace(verbs::Port::open(cards.at(kReceiver), 1, {}, {}).value(),
                    softnic::run_until_quiet);
  }

  CutTrial post(Writer writer, Placement placement = {}) {
    return {*local_, *remote_, writer, placement};
  }

  std::optional<Host> local_;
  std::optional<Host> remote_;
};

class CutQueue : public Card, public testing::WithParamInterface<Writer> {
 protected:
  // An uncut run gives the sweeps their bounds.
  void SetUp() override {
    CutTrial trial = post(GetParam());
    blocks_ = trial.sender.queue->outstanding_blocks();
    const Psn next_psn = trial.sender.queue->next_psn();
    psns_ = next_psn.since(Psn(0 - Placement{}.psns_to_wrap));
    ASSERT_EQ(trial.fail_after({}).next_psn, next_psn);
    requests_ = trial.requests;
    ASSERT_GT(requests_, 10U);
  }

  // Returns the number of responses that the cut's requests provoked.
  uint32_t expect_exact(Placement placement, Cut cut) {
    SCOPED_TRACE(testing::Message()
                 << placement.blocks_to_end << " blocks to the end, " << placement.psns_to_wrap
                 << " PSNs to the wrap, " << cut.requests << " requests, " << cut.responses
                 << " responses" << (cut.lose_acks ? ", no ACKs" : ""));
    CutTrial trial = post(GetParam(), placement);
    EXPECT_EQ(trial.purge(trial.fail_after(cut)), UCS_OK) << trial.sender.queue->fault();
    trial.expect_exact_purge();
    for (const Operation& operation : trial.sender.owner.reported) {
      partial_puts_ += operation.delivered_bytes > 0 ? 1 : 0;
      lost_results_ += operation.result_lost ? 1 : 0;
      wrapped_inlines_ += operation.wqe.inline_data[1].empty() ? 0 : 1;
    }
    return trial.responses;
  }

  uint32_t blocks_ = 0;
  uint32_t psns_ = 0;
  uint32_t requests_ = 0;
  uint32_t partial_puts_ = 0;
  uint32_t lost_results_ = 0;
  uint32_t wrapped_inlines_ = 0;
};

TEST_P(CutQueue, AtEveryRequestAndEveryResponse) {
  for (uint32_t requests = 0; requests <= requests_ && !HasFailure(); ++requests) {
    const uint32_t provoked = expect_exact({}, {requests, kAll, true});
    for (uint32_t responses = 0; responses <= provoked; ++responses) {
      expect_exact({}, {requests, responses});
    }
  }
  EXPECT_GT(partial_puts_, 0U);
  EXPECT_EQ(lost_results_ > 0, GetParam() == Writer::kVerbs);
}

TEST_P(CutQueue, AtEveryRequestWhereverTheRingEndsAndThePsnWraps) {
  for (uint32_t shift = 1; shift <= std::max(blocks_, psns_); ++shift) {
    for (uint32_t requests = 0; requests <= requests_ && !HasFailure(); ++requests) {
      expect_exact({shift, shift}, {requests, kAll});
      expect_exact({shift, shift}, {requests, 0});
    }
  }
  EXPECT_GT(wrapped_inlines_, 0U);
}

TEST_P(CutQueue, WithACallbackThatRefusesEveryOtherOperation) {
  for (uint32_t requests = 0; requests <= requests_; ++requests) {
    CutTrial trial = post(GetParam());
    Recorder& owner = trial.sender.owner;
    for (uintptr_t id = 1; id <= script_for(GetParam()).size(); id += 2) {
      owner.refusals[id] = id % 4 == 1 ? UCS_ERR_NO_MEMORY : UCS_ERR_CANCELED;
    }
    const ucs_status_t status = trial.purge(trial.fail_after({requests, 0}));
    trial.expect_exact_purge();
    const auto ids = owner.reported_ids();
    const auto first = std::ranges::find_if(ids, [](uintptr_t id) { return id % 2 == 1; });
    ASSERT_NE(first, ids.end());
    EXPECT_EQ(status, owner.refusals.at(*first));
  }
}

TEST_P(CutQueue, WithNoPsnIsExactOrInDoubtButNeverWrong) {
  softnic::set_psn_query(kReceiver, softnic::PsnQuery::kFails);
  uint32_t doubts = 0;
  for (uint32_t requests = 0; requests <= requests_; ++requests) {
    SCOPED_TRACE(requests);
    CutTrial trial = post(GetParam());
    const RxToken token = trial.fail_after({requests, 0});
    ASSERT_FALSE(token.next_psn);
    const ucs_status_t status = trial.purge(token);
    if (status == kStatusPutInDoubt) {
      ++doubts;
      EXPECT_TRUE(trial.sender.owner.reported.empty() && trial.sender.owner.completed.empty());
    } else {
      EXPECT_EQ(status, UCS_OK);
      trial.expect_exact_purge();
    }
  }
  EXPECT_GT(doubts, 0U);
  EXPECT_LT(doubts, requests_);
}

TEST_P(CutQueue, CatchesACardThatForgetsItsPsn) {
  softnic::set_psn_query(kReceiver, softnic::PsnQuery::kStale);
  CutTrial trial = post(GetParam());
  EXPECT_EQ(trial.purge(trial.fail_after({kAll, 0})), UCS_ERR_INVALID_PARAM);
  EXPECT_EQ(trial.sender.queue->fault(), Fault::kCountMismatch);
  EXPECT_TRUE(trial.sender.owner.reported.empty() && trial.sender.owner.completed.empty());
}

INSTANTIATE_TEST_SUITE_P(On, CutQueue, testing::Values(Writer::kBuilder, Writer::kVerbs),
                         writer_name);

TEST_F(Card, InvalidationOfAnIdleQueuePairWaitsForItsNopAndTheLastWqe) {
  for (const bool event_first : {false, true}) {
    CutTrial trial = post(Writer::kBuilder);
    End& end = trial.receiver;
    ASSERT_EQ(end.invalidation->start(), UCS_OK);
    ASSERT_EQ(end.invalidation->start(), UCS_OK);
    EXPECT_EQ(end.queue->outstanding_blocks(), 1U);
    softnic::run_until_quiet();
    event_first ? end.take_events() : end.take_send_completions();
    EXPECT_EQ(end.invalidation->poll(), UCS_INPROGRESS);
    EXPECT_FALSE(end.invalidation->read_token({}).next_psn);
    event_first ? end.take_send_completions() : end.take_events();
    EXPECT_EQ(end.invalidation->poll(), UCS_OK);
    EXPECT_EQ(end.invalidation->read_token({}).next_psn, Psn(0 - Placement{}.psns_to_wrap));
  }
}

TEST_F(Card, InvalidationOutwaitsLateCompletions) {
  CutTrial trial = post(Writer::kBuilder);
  End& end = trial.sender;
  softnic::hold_cqes(kSender);
  softnic::run_until_quiet();
  ASSERT_EQ(end.invalidation->start(), UCS_OK);
  softnic::run_until_quiet();
  end.take_send_completions();
  EXPECT_TRUE(end.owner.completed.empty());
  softnic::release_cqes(kSender);
  end.invalidation->on_send_completion(end.pair.poll_send()->wqe_counter);
  EXPECT_EQ(end.invalidation->poll(), UCS_INPROGRESS);
  EXPECT_EQ(trial.purge(trial.fail_after({})), UCS_OK);
  EXPECT_TRUE(end.owner.reported.empty());
  trial.expect_exact_purge();
}

}  // namespace
}  // namespace ucxft::mlx5
