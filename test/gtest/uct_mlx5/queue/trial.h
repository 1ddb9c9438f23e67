#pragma once

// Holds a purge against what the receiver really got, on any mlx5 card.

#include <gtest/gtest.h>

#include <algorithm>
#include <string>

#include "gtest/uct_mlx5/queue/queue_end.h"
#include "gtest/uct_mlx5/queue/script.h"

namespace ucxft::mlx5 {

inline std::string writer_name(const testing::TestParamInfo<Writer>& test) {
  return test.param == Writer::kBuilder ? "Builder" : "IbvPostSend";
}

// Where the script lies: how many blocks before the ring's end, and PSNs before the wrap.
struct Placement {
  uint32_t blocks_to_end = 0;
  uint32_t psns_to_wrap = 1000;
};

// A script, posted on a new connection. It stalls at the first message beyond `receives`.
class Trial {
 public:
  Trial(Host& local, Host& remote, Writer writer, Placement placement,
        uint32_t receives = QueuePair::kReceives)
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
    for (uint32_t slot = kFirstReceiveSlot; slot < kFirstReceiveSlot + receives; ++slot) {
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

  // Returns how many messages have been received so far.
  size_t take_receives() {
    std::ranges::copy(receiver.pair.drain_receives(), std::back_inserter(received_));
    return received_.size();
  }

  // Invalidates both ends and returns the receiver's token.
  RxToken fail() {
    sender.invalidate();
    receiver.invalidate();
    take_receives();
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

 private:
  static constexpr uint32_t kFirstReceiveSlot = Host::kSlots - QueuePair::kReceives;

  // Empty WRITEs take one block and one PSN each.
  void skip_blocks(uint32_t count) {
    for (uint32_t i = 0; i < count; ++i) {
      ibv_send_wr request{.opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED};
      request.wr.rdma = {remote_.address(0), remote_.mr->rkey};
      post_through_verbs(request);
      sender.pair.poll_send_through_verbs();
    }
  }

  [[nodiscard]] std::vector<std::byte> data(uint32_t step) const {
    return pattern_bytes(script_[step].length, step);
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

}  // namespace ucxft::mlx5
