// Cuts a connection on the software card, and holds the purge against what the receiver really got.
#include <gtest/gtest.h>
#include <poll.h>

#include <algorithm>
#include <cstring>
#include <string>

#include "gtest/uct_mlx5/queue/card.h"
#include "gtest/uct_mlx5/queue/recorder.h"
#include "softnic/softnic.h"
#include "ucxft/mlx5/invalidation.h"
#include "ucxft/mlx5/send_queue.h"

namespace ucxft::mlx5 {
namespace {

constexpr int kSender = 0;
constexpr int kReceiver = 1;
constexpr uint32_t kFirstReceiveSlot = Host::kSlots - QueuePair::kReceives;
constexpr uint32_t kAll = UINT32_MAX;
constexpr uint32_t kInlineHeader = 24;
constexpr uint64_t kOperand = 0x0102030405060708;

enum class Form { kInline, kBounce, kList, kHeaderAndList };

// A line of a script. Step N uses slot N on both hosts, context N + 1 and immediate N.
struct Step {
  std::optional<Opcode> opcode;  // Nothing for a flush.
  uint32_t length = 0;
  Form form = Form::kList;
  uint8_t flags = 0;

  [[nodiscard]] bool has_immediate() const {
    return opcode == Opcode::kSendImmediate || opcode == Opcode::kWriteImmediate;
  }
  [[nodiscard]] bool is_grant() const { return opcode == Opcode::kSendImmediate && length == 0; }
  [[nodiscard]] bool has_context() const {
    return opcode != Opcode::kNop && (!opcode || form != Form::kInline);
  }
};

const Step kFlush{};
const Step kNop{Opcode::kNop};
const Step kGrant{Opcode::kSendImmediate, 0, Form::kInline};

// Who writes the WQEs. Only libmlx5 writes atomics; only the builder NOPs and inline headers.
enum class Writer { kBuilder, kVerbs };

std::vector<Step> script_for(Writer writer) {
  if (writer == Writer::kVerbs) {
    return {{Opcode::kSend, 300, Form::kInline},
            {Opcode::kFetchAdd, 8, Form::kList},
            {Opcode::kWrite, 700, Form::kList, kSignaled},
            kFlush,
            kGrant,
            {Opcode::kSendImmediate, 600, Form::kBounce},
            {Opcode::kCompareSwap, 8, Form::kList, kSignaled},
            {Opcode::kRead, 520, Form::kList, kSignaled},
            {Opcode::kWriteImmediate, 290, Form::kInline},
            {Opcode::kSend, 513, Form::kList, kSignaled},
            kFlush};
  }
  return {{Opcode::kSend, 8, Form::kInline},
          {Opcode::kWrite, 700, Form::kList},
          kFlush,
          kGrant,
          {Opcode::kSendImmediate, 300, Form::kInline, kSignaled},
          kNop,
          {Opcode::kSendImmediate, 512, Form::kBounce},
          {Opcode::kRead, 600, Form::kList, kSignaled},
          {Opcode::kWrite, 290, Form::kInline},
          kFlush,
          {Opcode::kSend, 0, Form::kInline},
          {Opcode::kSend, 769, Form::kHeaderAndList, kSignaled},
          kGrant,
          {Opcode::kRead, 8, Form::kList},
          {Opcode::kWriteImmediate, 512, Form::kList},
          {Opcode::kNop, 0, Form::kList, kSignaled},
          kFlush,
          {Opcode::kWrite, 1, Form::kInline},
          {Opcode::kSend, 256, Form::kBounce, kSignaled},
          kFlush};
}

// Where the script lies: how many blocks before the ring's end, and PSNs before the wrap.
struct Placement {
  uint32_t blocks_to_end = 0;
  uint32_t psns_to_wrap = 1000;
};

// How many packets of each direction get through.
struct Cut {
  uint32_t requests = kAll;
  uint32_t responses = kAll;
  bool lose_acks = false;  // Of those responses. READ and atomic responses still arrive.
};

// One end of the connection, with the library on it.
struct End {
  End(Host& host, bool shared_receives) : pair(host, shared_receives) {}

  void take_send_completions() {
    while (const auto completion = pair.poll_send()) {
      if (completion->success) {
        require(queue->retire(completion->wqe_counter) == UCS_OK, "retire");
        last_success = completion->wqe_counter;
      }
      invalidation->on_send_completion(completion->wqe_counter);
    }
  }

  void take_events() {
    pollfd events{pair.qp()->context->async_fd, POLLIN};
    ibv_async_event event{};
    while (::poll(&events, 1, 0) == 1 && ibv_get_async_event(pair.qp()->context, &event) == 0) {
      if (event.event_type == IBV_EVENT_QP_LAST_WQE_REACHED) {
        invalidation->on_last_wqe_reached();
      }
      ibv_ack_async_event(&event);
    }
  }

  void use_library(SendQueueConfig config) {
    config.qpn = pair.qp()->qp_num;
    config.mtu = PathMtu(QueuePair::kMtu);
    config.is_bare_grant = is_empty_send_with_immediate;
    queue.emplace(pair.direct(), config, owner);
    invalidation.emplace(pair.qp(), *queue);
  }

  void invalidate() {
    require(invalidation->start() == UCS_OK, "starting an invalidation");
    softnic::run_until_quiet();
    take_send_completions();
    take_events();
    require(invalidation->poll() == UCS_OK, "an invalidation");
  }

  QueuePair pair;
  Recorder owner;
  std::optional<SendQueue> queue;
  std::optional<Invalidation> invalidation;
  std::optional<WqeIndex> last_success;
};

// A script, posted on a new connection.
class Trial {
 public:
  Trial(Host& local, Host& remote, Writer writer, Placement placement)
      : sender(local, false),
        receiver(remote, true),
        local_(local),
        remote_(remote),
        script_(script_for(writer)) {
    std::ranges::fill(local.memory, std::byte{0});
    std::ranges::fill(remote.memory, std::byte{0});
    const uint32_t ring = sender.pair.direct().sq.wqe_cnt;
    const uint32_t skipped = (ring - placement.blocks_to_end) % ring;
    const Psn first_psn(0 - placement.psns_to_wrap);
    const Psn initial_psn(first_psn.value() - skipped);
    sender.pair.connect(receiver.pair, initial_psn);
    receiver.pair.connect(sender.pair, initial_psn);
    for (uint32_t slot = kFirstReceiveSlot; slot < Host::kSlots; ++slot) {
      receiver.pair.post_receive(slot);
    }
    skip_blocks(skipped);
    sender.use_library({.first_psn = first_psn, .first_index = WqeIndex(skipped)});
    receiver.use_library({.first_psn = initial_psn});
    for (uint32_t step = 0; step < script_.size(); ++step) {
      post(step, writer);
    }
    sender.queue->ring_doorbell();
  }

  // Lets the cut's packets through, invalidates both ends and returns the receiver's token.
  RxToken fail(Cut cut) {
    softnic::read_doorbells();
    while (const auto packet = softnic::next_packet()) {
      const bool passes = packet->is_request()
                              ? requests++ < cut.requests
                              : responses++ < cut.responses && !(cut.lose_acks && packet->is_ack());
      passes ? softnic::deliver_next() : softnic::drop_next();
    }
    sender.invalidate();
    receiver.invalidate();
    received_ = receiver.pair.drain_receives();
    RxToken token;
    const auto wire = encode(receiver.invalidation->read_token(MessageCount(received_.size())));
    require(decode(wire, token) == Fault::kNone, "decoding the token");
    return token;
  }

  ucs_status_t purge(const RxToken& token) {
    return sender.queue->purge(token, sender.owner.callback());
  }

  // Walks the script, deciding each step from CQEs and memory alone: no PSN, and no parser.
  void expect_exact_purge() {
    const std::vector<Operation>& reported = sender.owner.reported;
    size_t reports = 0;
    Completions completions;
    for (uint32_t step = 0; step < script_.size(); ++step) {
      SCOPED_TRACE("step " + std::to_string(step));
      const std::optional<Operation> expected = expected_report(step, reports > 0);
      const uintptr_t id = script_[step].has_context() ? step + 1 : 0;
      if (expected) {
        ASSERT_LT(reports, reported.size()) << "neither delivered nor reported";
        ASSERT_EQ(id_of(reported[reports].context), id);
        expect_replayable(step, reported[reports++], *expected);
      }
      const auto refusal = sender.owner.refusals.find(id);
      if (id != 0 && (!expected || refusal != sender.owner.refusals.end())) {
        completions.emplace_back(id, expected ? refusal->second : UCS_OK);
      }
    }
    EXPECT_EQ(reported.size(), reports) << "both delivered and reported";
    EXPECT_EQ(messages_matched_, received_.size());
    EXPECT_EQ(sender.owner.completed, completions);
    EXPECT_TRUE(sender.queue->idle());
  }

  End sender;
  End receiver;
  uint32_t requests = 0;  // That were put on the wire, like the responses.
  uint32_t responses = 0;

 private:
  // Empty WRITEs take one block and one PSN each.
  void skip_blocks(uint32_t count) {
    for (uint32_t i = 0; i < count; ++i) {
      ibv_send_wr request{.opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED};
      request.wr.rdma = {remote_.address(0), remote_.mr->rkey};
      post_through_verbs(request);
      softnic::run_until_quiet();
      sender.pair.poll_send_through_verbs();
    }
  }

  [[nodiscard]] std::vector<std::byte> data(uint32_t step) const {
    return pattern(script_[step].length, step);
  }
  [[nodiscard]] Remote target(uint32_t step) const {
    return {remote_.address(step), remote_.mr->rkey};
  }

  // The step's local memory, in three pieces if it is large and the user's.
  [[nodiscard]] std::vector<Sge> pieces(uint32_t step) const {
    const Step& what = script_[step];
    const uint32_t skip = what.form == Form::kHeaderAndList ? kInlineHeader : 0;
    const uint64_t address = local_.address(step) + skip;
    const uint32_t length = what.length - skip;
    const uint32_t key = local_.mr->lkey;
    if (length < 400 || what.form == Form::kBounce) {
      return {{address, length, key}};
    }
    return {{address, 100, key}, {address + 100, 300, key}, {address + 400, length - 400, key}};
  }

  void post(uint32_t step, Writer writer) {
    const Step& what = script_[step];
    SendQueue& queue = *sender.queue;
    if (!what.opcode) {
      require(queue.attach_flush(context(step + 1)) == UCS_INPROGRESS, "attach_flush");
    } else {
      if (!is_atomic(*what.opcode)) {
        Host& source = what.opcode == Opcode::kRead ? remote_ : local_;
        std::ranges::copy(data(step), source.slot(step).begin());
      }
      require((writer == Writer::kBuilder ? build(step) : adopt(step)) == UCS_OK, "a post");
      if (what.has_context()) {
        queue.attach(context(step + 1),
                     what.form == Form::kBounce ? Buffer::kBounce : Buffer::kUser);
      }
      if (what.form == Form::kInline) {
        std::ranges::fill(local_.slot(step), std::byte{0});  // Only the ring has it now.
      }
    }
    indexes_.push_back(queue.last_posted());
  }

  ucs_status_t build(uint32_t step) {
    const Step& what = script_[step];
    SendQueue& queue = *sender.queue;
    const Bytes bytes = local_.slot(step, what.length);
    const PostOptions options{what.flags,
                              what.has_immediate() ? std::optional(step) : std::nullopt};
    if (is_send(*what.opcode)) {
      const Bytes header = bytes.first(what.form == Form::kHeaderAndList ? kInlineHeader : 0);
      return what.form == Form::kInline ? queue.post_send_inline({}, bytes, options)
                                        : queue.post_send(header, pieces(step), options);
    }
    if (is_write(*what.opcode)) {
      return what.form == Form::kInline ? queue.post_write_inline(target(step), bytes, options)
                                        : queue.post_write(target(step), pieces(step), options);
    }
    return what.opcode == Opcode::kRead ? queue.post_read(target(step), pieces(step), what.flags)
                                        : queue.post_nop(what.flags);
  }

  ucs_status_t adopt(uint32_t step) {
    static const std::map<Opcode, ibv_wr_opcode> kVerbs = {
        {Opcode::kSend, IBV_WR_SEND},
        {Opcode::kSendImmediate, IBV_WR_SEND_WITH_IMM},
        {Opcode::kWrite, IBV_WR_RDMA_WRITE},
        {Opcode::kWriteImmediate, IBV_WR_RDMA_WRITE_WITH_IMM},
        {Opcode::kRead, IBV_WR_RDMA_READ},
        {Opcode::kFetchAdd, IBV_WR_ATOMIC_FETCH_AND_ADD},
        {Opcode::kCompareSwap, IBV_WR_ATOMIC_CMP_AND_SWP}};
    const Step& what = script_[step];
    std::vector<ibv_sge> list;
    for (const Sge& sge : pieces(step)) {
      list.push_back({sge.address, sge.length, sge.lkey});
    }
    ibv_send_wr request{.sg_list = list.data(),
                        .num_sge = static_cast<int>(list.size()),
                        .opcode = kVerbs.at(*what.opcode)};
    request.send_flags = (what.flags == kSignaled ? IBV_SEND_SIGNALED : 0) |
                         (what.form == Form::kInline ? IBV_SEND_INLINE : 0);
    request.imm_data = htobe32(step);
    const auto [address, rkey] = target(step);
    if (is_atomic(*what.opcode)) {
      // Either turns the target from 0 into kOperand.
      request.wr.atomic = {address, what.opcode == Opcode::kFetchAdd ? kOperand : 0, kOperand,
                           rkey};
    } else {
      request.wr.rdma = {address, rkey};
    }
    post_through_verbs(request);
    return sender.queue->adopt_posted();
  }

  void post_through_verbs(ibv_send_wr& request) {
    ibv_send_wr* bad = nullptr;
    require(ibv_post_send(sender.pair.qp(), &request, &bad) == 0, "ibv_post_send");
  }

  // Whether the receiver's next CQE is this step's message, which must then be intact.
  bool take_message(uint32_t step) {
    if (messages_matched_ == received_.size()) {
      return false;
    }
    const Step& what = script_[step];
    const ibv_wc& wc = received_[messages_matched_++];
    EXPECT_EQ(wc.byte_len, what.length);
    EXPECT_EQ((wc.wc_flags & IBV_WC_WITH_IMM) != 0, what.has_immediate());
    EXPECT_TRUE(!what.has_immediate() || be32toh(wc.imm_data) == step);
    EXPECT_TRUE(!is_send(*what.opcode) ||
                std::ranges::equal(remote_.slot(wc.wr_id, wc.byte_len), data(step)));
    return true;
  }

  // How much of a put is in the receiver's memory. It must be a prefix.
  uint32_t bytes_written(uint32_t step) {
    const auto slot = remote_.slot(step);
    const auto end = std::ranges::mismatch(slot, data(step)).in1;
    EXPECT_EQ(std::count(end, slot.end(), std::byte{0}), slot.end() - end);
    return end - slot.begin();
  }

  std::optional<Operation> expected_report(uint32_t step, bool after_a_report) {
    const Step& what = script_[step];
    const auto unless = [](bool done, const Operation& operation) {
      return done ? std::nullopt : std::optional(operation);
    };
    if (!what.opcode) {
      return unless(!after_a_report, {.kind = OperationKind::kFlush});
    }
    const Opcode opcode = *what.opcode;
    const bool received = is_message(opcode) && take_message(step);
    const bool completed = sender.last_success && !indexes_[step].after(*sender.last_success);
    if (is_send(opcode)) {
      const OperationKind kind = what.form == Form::kInline   ? OperationKind::kAmShort
                                 : what.form == Form::kBounce ? OperationKind::kAmBcopy
                                                              : OperationKind::kAmZcopy;
      return unless(received || what.is_grant(), {.kind = kind});
    }
    if (is_write(opcode)) {
      const uint32_t written = bytes_written(step);
      EXPECT_TRUE(!is_message(opcode) || received == (written == what.length));
      return unless(written == what.length,
                    {.kind = OperationKind::kPut, .delivered_bytes = written});
    }
    if (is_atomic(opcode)) {
      const bool executed = std::ranges::count(remote_.slot(step, 8), std::byte{0}) == 0;
      return unless(completed, {.kind = OperationKind::kAtomic, .result_lost = executed});
    }
    if (opcode == Opcode::kRead) {
      EXPECT_TRUE(!completed || std::ranges::equal(local_.slot(step, what.length), data(step)));
      return unless(completed, {.kind = OperationKind::kGet});
    }
    return std::nullopt;
  }

  void expect_replayable(uint32_t step, const Operation& operation, const Operation& expected) {
    const Step& what = script_[step];
    ASSERT_EQ(operation.kind, expected.kind);
    EXPECT_EQ(operation.delivered_bytes, expected.delivered_bytes);
    EXPECT_EQ(operation.result_lost, expected.result_lost);
    if (!what.opcode) {
      return;
    }
    const Wqe& wqe = operation.wqe;
    ASSERT_EQ(wqe.index, indexes_[step]);
    EXPECT_EQ(wqe.opcode, what.opcode);
    EXPECT_EQ(wqe.length, what.length);
    EXPECT_EQ(wqe.immediate, what.has_immediate() ? std::optional(step) : std::nullopt);
    EXPECT_EQ(wqe.remote, is_send(wqe.opcode) ? Remote{} : target(step));
    EXPECT_EQ(wqe.swap_or_add, is_atomic(wqe.opcode) ? kOperand : 0);
    if (is_send(wqe.opcode) || is_write(wqe.opcode)) {
      EXPECT_EQ(payload_of(wqe), data(step));
    } else {
      const std::vector<Sge> list = pieces(step);
      ASSERT_EQ(wqe.gather.size(), list.size());
      for (uint32_t i = 0; i < list.size(); ++i) {
        EXPECT_EQ(wqe.gather[i], list[i]);
      }
    }
  }

  Host& local_;
  Host& remote_;
  std::vector<Step> script_;
  std::vector<WqeIndex> indexes_;
  std::vector<ibv_wc> received_;
  size_t messages_matched_ = 0;
};

class Card : public testing::Test {
 protected:
  Card() {
    softnic::reset({.mode = softnic::Mode::kStepped});
    local_.emplace(kSender);
    remote_.emplace(kReceiver);
  }

  Trial post(Writer writer, Placement placement = {}) {
    return {*local_, *remote_, writer, placement};
  }

  std::optional<Host> local_;
  std::optional<Host> remote_;
};

class CutQueue : public Card, public testing::WithParamInterface<Writer> {
 protected:
  // An uncut run gives the sweeps their bounds.
  void SetUp() override {
    Trial trial = post(GetParam());
    blocks_ = trial.sender.queue->outstanding_blocks();
    const Psn next_psn = trial.sender.queue->next_psn();
    psns_ = next_psn.since(Psn(0 - Placement{}.psns_to_wrap));
    ASSERT_EQ(trial.fail({}).next_psn, next_psn);
    requests_ = trial.requests;
    ASSERT_GT(requests_, 10U);
  }

  // Returns the number of responses that the cut's requests provoked.
  uint32_t expect_exact(Placement placement, Cut cut) {
    SCOPED_TRACE(testing::Message()
                 << placement.blocks_to_end << " blocks to the end, " << placement.psns_to_wrap
                 << " PSNs to the wrap, " << cut.requests << " requests, " << cut.responses
                 << " responses" << (cut.lose_acks ? ", no ACKs" : ""));
    Trial trial = post(GetParam(), placement);
    EXPECT_EQ(trial.purge(trial.fail(cut)), UCS_OK) << trial.sender.queue->fault();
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
    Trial trial = post(GetParam());
    Recorder& owner = trial.sender.owner;
    for (uintptr_t id = 1; id <= script_for(GetParam()).size(); id += 2) {
      owner.refusals[id] = id % 4 == 1 ? UCS_ERR_NO_MEMORY : UCS_ERR_CANCELED;
    }
    const ucs_status_t status = trial.purge(trial.fail({requests, 0}));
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
    Trial trial = post(GetParam());
    const RxToken token = trial.fail({requests, 0});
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
  Trial trial = post(GetParam());
  EXPECT_EQ(trial.purge(trial.fail({kAll, 0})), UCS_ERR_INVALID_PARAM);
  EXPECT_EQ(trial.sender.queue->fault(), Fault::kCountMismatch);
  EXPECT_TRUE(trial.sender.owner.reported.empty() && trial.sender.owner.completed.empty());
}

INSTANTIATE_TEST_SUITE_P(On, CutQueue, testing::Values(Writer::kBuilder, Writer::kVerbs),
                         [](const auto& test) {
                           return test.param == Writer::kBuilder ? "Builder" : "IbvPostSend";
                         });

TEST_F(Card, InvalidationOfAnIdleQueuePairWaitsForItsNopAndTheLastWqe) {
  for (const bool event_first : {false, true}) {
    Trial trial = post(Writer::kBuilder);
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
  Trial trial = post(Writer::kBuilder);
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
  EXPECT_EQ(trial.purge(trial.fail({})), UCS_OK);
  EXPECT_TRUE(end.owner.reported.empty());
  trial.expect_exact_purge();
}

}  // namespace
}  // namespace ucxft::mlx5
