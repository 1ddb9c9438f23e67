#include "ucxft/mlx5/send_queue.h"

namespace ucxft::mlx5 {
namespace {

enum class Delivery : uint8_t { kAll, kNotAll, kInDoubt };

struct Verdict {
  Delivery delivery;
  uint32_t packets = 0;  // Of a WQE that did not all arrive: those that did.
};

// Decides, for one WQE after another in posting order, what a token says about it.
class Judge {
 public:
  // `first_psn` is the first WQE's, and `messages` are those received from it onwards.
  Judge(std::optional<Psn> next_expected, Psn first_psn, uint32_t messages, PathMtu mtu)
      : next_expected_(next_expected), psn_(first_psn), messages_(messages), mtu_(mtu) {}

  Verdict next(const Wqe& wqe) { return next_expected_ ? by_psn(wqe) : by_count(wqe); }

 private:
  Verdict by_psn(const Wqe& wqe) {
    const uint32_t packets = psns_taken(wqe.opcode, wqe.length, mtu_);
    const uint32_t delivered = delivered_packets(psn_, packets, *next_expected_);
    psn_ += packets;
    return {delivered == packets ? Delivery::kAll : Delivery::kNotAll, delivered};
  }

  // RC is ordered: all before a received message arrived, and nothing after a missing one.
  // What lies between the two is in doubt, which matters only if it changes the peer's memory.
  Verdict by_count(const Wqe& wqe) {
    if (messages_ > 0) {
      messages_ -= is_message(wqe.opcode) ? 1 : 0;
      return {Delivery::kAll};
    }
    const bool writes = is_atomic(wqe.opcode) || (is_write(wqe.opcode) && wqe.length > 0);
    const bool in_doubt = writes && !past_missing_message_;
    past_missing_message_ |= is_message(wqe.opcode);
    return {in_doubt ? Delivery::kInDoubt : Delivery::kNotAll};
  }

  std::optional<Psn> next_expected_;
  Psn psn_;
  uint32_t messages_;
  PathMtu mtu_;
  bool past_missing_message_ = false;
};

OperationKind kind_of(const Wqe& wqe, Buffer buffer) {
  if (is_send(wqe.opcode)) {
    if (wqe.gather.empty()) {
      return OperationKind::kAmShort;
    }
    return buffer == Buffer::kBounce ? OperationKind::kAmBcopy : OperationKind::kAmZcopy;
  }
  if (is_write(wqe.opcode)) {
    return OperationKind::kPut;
  }
  return is_atomic(wqe.opcode) ? OperationKind::kAtomic : OperationKind::kGet;
}

}  // namespace

// One purge: check() changes nothing, and after it run() cannot fail.
class SendQueue::Purge {
 public:
  Purge(SendQueue& queue, const RxToken& token, const PurgeCallback& callback)
      : queue_(queue), token_(token), callback_(callback), first_(queue.consumer_) {}

  Fault check() {
    Totals outstanding;
    if (const Fault fault = queue_.measure(first_, queue_.producer_, outstanding);
        fault != Fault::kNone) {
      return fault;
    }
    if (!attachments_fit()) {
      return Fault::kStrayContext;
    }
    first_psn_ = Psn(queue_.next_psn().value() - outstanding.psns);
    if (token_.next_psn && token_.next_psn->since(first_psn_) > outstanding.psns) {
      return Fault::kPsnOutOfRange;
    }
    const uint32_t missing = queue_.messages_.since(token_.messages);
    if (missing > outstanding.messages) {
      return Fault::kCountOutOfRange;
    }
    received_ = outstanding.messages - missing;
    return check_verdicts();
  }

  ucs_status_t run() {
    // Emptied first, so that the owner's code cannot post, retire or purge under the walk.
    queue_.mark_emptied();
    // Only a purge from within on_complete() finds contexts of WQEs that are already retired.
    while (queue_.attachment_ends_by(0, first_)) {
      complete(queue_.attachments_.pop(), UCS_OK);
    }
    judge_all([this](const Wqe& wqe, Verdict verdict) {
      const WqeIndex end = wqe.index + wqe.blocks;
      settle(wqe, verdict, take_attachment(end, false));
      while (const auto flush = take_attachment(end, true)) {
        settle_flush(*flush);
      }
    });
    return first_error_;
  }

 private:
  // Walks the range again, once it is known to parse.
  template <typename Visit>
  void for_each_wqe(Visit visit) const {
    static_cast<void>(queue_.walk(first_, queue_.producer_, visit));
  }

  template <typename Visit>
  void judge_all(Visit visit) const {
    Judge judge(token_.next_psn, first_psn_, received_, queue_.mtu_);
    for_each_wqe([&](const Wqe& wqe) { visit(wqe, judge.next(wqe)); });
  }

  // A WQE whose size is damaged can still parse, and hide the next one with its context.
  [[nodiscard]] bool attachments_fit() const {
    const Attachments& attachments = queue_.attachments_;
    uint32_t placed = 0;
    while (queue_.attachment_ends_by(placed, first_)) {
      ++placed;
    }
    for_each_wqe([&](const Wqe& wqe) {
      const WqeIndex end = wqe.index + wqe.blocks;
      placed += attachments.is_at(placed, end, false) ? 1 : 0;
      while (attachments.is_at(placed, end, true)) {
        ++placed;
      }
    });
    return placed == attachments.size();
  }

  [[nodiscard]] Fault check_verdicts() const {
    uint32_t delivered_messages = 0;
    bool in_doubt = false;
    judge_all([&](const Wqe& wqe, Verdict verdict) {
      delivered_messages += is_message(wqe.opcode) && verdict.delivery == Delivery::kAll ? 1 : 0;
      in_doubt |= verdict.delivery == Delivery::kInDoubt;
    });
    if (delivered_messages != received_) {
      return Fault::kCountMismatch;
    }
    return in_doubt ? Fault::kPutInDoubt : Fault::kNone;
  }

  std::optional<Attachment> take_attachment(WqeIndex end, bool is_flush) {
    Attachments& attachments = queue_.attachments_;
    return attachments.is_at(0, end, is_flush) ? std::optional(attachments.pop()) : std::nullopt;
  }

  void settle(const Wqe& wqe, Verdict verdict, const std::optional<Attachment>& attachment) {
    const bool delivered = verdict.delivery == Delivery::kAll;
    // A token says that a request arrived, not that its response did.
    const bool awaits_response = wqe.opcode == Opcode::kRead || is_atomic(wqe.opcode);
    const bool skipped = wqe.opcode == Opcode::kNop ||
                         (queue_.is_bare_grant_ != nullptr && queue_.is_bare_grant_(wqe));
    if (skipped || (delivered && !awaits_response)) {
      complete(attachment, UCS_OK);
      return;
    }
    const Attachment attached = attachment.value_or(Attachment{});
    report({.kind = kind_of(wqe, attached.buffer),
            .wqe = wqe,
            .context = attached.context,
            .delivered_bytes = is_write(wqe.opcode) ? verdict.packets * queue_.mtu_.bytes() : 0,
            .result_lost = delivered && is_atomic(wqe.opcode)},
           attachment);
  }

  // A flush is done only if all before it is.
  void settle_flush(const Attachment& flush) {
    if (reported_any_) {
      report({.kind = OperationKind::kFlush, .context = flush.context}, flush);
    } else {
      complete(flush, UCS_OK);
    }
  }

  void report(const Operation& operation, const std::optional<Attachment>& attachment) {
    reported_any_ = true;
    const ucs_status_t status = callback_(operation);
    if (status != UCS_OK) {
      complete(attachment, status);
      first_error_ = first_error_ == UCS_OK ? status : first_error_;
    }
  }

  void complete(const std::optional<Attachment>& attachment, ucs_status_t status) {
    if (attachment) {
      queue_.handler_.on_complete(attachment->context, status);
    }
  }

  SendQueue& queue_;
  const RxToken token_;
  const PurgeCallback& callback_;
  const WqeIndex first_;
  Psn first_psn_;
  uint32_t received_ = 0;  // Of the outstanding messages.
  bool reported_any_ = false;
  ucs_status_t first_error_ = UCS_OK;
};

ucs_status_t SendQueue::purge(const RxToken& token, const PurgeCallback& callback) {
  fault_ = Fault::kNone;
  if (state_ == State::kEmptied) {
    return UCS_OK;
  }
  Purge purge(*this, token, callback);
  fault_ = purge.check();
  return fault_ == Fault::kNone ? purge.run() : to_status(fault_);
}

}  // namespace ucxft::mlx5
