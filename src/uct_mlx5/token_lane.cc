#include "uct_mlx5/token_lane.h"

#include <array>

#include "common/log.h"
#include "uct_verbs/rc/lane_life.h"
#include "uct_verbs/rc/lane_messages.h"

namespace ucxft::mlx5 {
namespace {

using Kind = ucxft::Operation::Kind;

// What was copied is put together in `scratch`, as it may lie across the send queue's end.
ucxft::Operation describe_operation(const Operation& found, const Slot::Use& use,
                                    MutableBytes scratch) {
  const size_t delivered = found.delivered_bytes;
  ucxft::Operation operation{.kind = use.kind, .completion = use.done, .delivered = delivered};
  if (use.done == nullptr) {
    operation.data = scratch.first(found.wqe.copy_payload(delivered, scratch));
  } else if (use.kind == Kind::kPut) {
    operation.data = use.memory.subspan(delivered);
  }
  if (found.kind == OperationKind::kPut) {
    operation.kind = Kind::kPut;
    operation.remote = {found.wqe.remote.address + delivered, found.wqe.remote.rkey};
  }
  return operation;
}

ucs_status_t refuse_purge(Fault fault) {
  if (fault == Fault::kPutInDoubt) {
    UCXFT_ERROR(
        "the peer's card gave no PSN, so it is unknown whether a put was delivered; "
        "UCX_FAILOVER_MODE=sw survives this");
  } else {
    UCXFT_ERROR("cannot purge a lane: %s", describe(fault));
  }
  return to_status(fault);
}

}  // namespace

[[gnu::flatten]] bool TokenLane::send(Bytes header, Bytes payload, bool more) {
  return post_frame(header, payload, more);
}

bool TokenLane::send_bulk(const BulkHeader& header, const std::byte* data,
                          const Registration* registration, Completion& done) {
  return post_bulk(header, registration, {Kind::kBulk, Bytes(data, header.length), &done});
}

bool TokenLane::get(MutableBytes to, const Registration& registration, RemoteMemory from,
                    Completion& done) {
  return post_get(registration, from, {Kind::kGet, to, &done});
}

bool TokenLane::put(Bytes from, const Registration& registration, RemoteMemory to,
                    Completion& done) {
  Slot* slot = take_slot({Kind::kPut, from, &done});
  if (slot == nullptr) {
    return refuse();
  }
  sender().post_write(*slot, registration.local_key, to, peer_flush_word());
  after_post(from.size(), false);
  return true;
}

[[gnu::flatten]] bool TokenLane::put_copy(Bytes from, RemoteMemory to) {
  if (!has_room()) [[unlikely]] {
    return refuse();
  }
  if (from.size() <= Sender::kMaxInline) {
    sender().post_write_inline(from, to);
  } else if (Slot* slot = sender().slots().take({})) {
    sender().post_write_copy(*slot, from, to);
  } else {
    return refuse();
  }
  after_post(from.size(), false);
  return true;
}

bool TokenLane::flush(Completion& done) {
  Slot* slot = take_slot({.kind = Kind::kFlush, .done = &done});
  if (slot == nullptr) {
    return refuse();
  }
  sender().post_flush(*slot, peer_flush_word());
  after_post(0, false);
  return true;
}

void TokenLane::on_drained() {
  next_psn_ = sender().invalidation().read_token(messages_received()).next_psn;
}

ucxft::RxToken TokenLane::rx_token() const {
  ucxft::RxToken token{};
  copy_bytes(token.data(), encode(RxToken{next_psn_, messages_received()}));
  return token;
}

ucs_status_t TokenLane::purge_held(const ucxft::RxToken& token,
                                   const ucxft::PurgeCallback& report) {
  RxToken decoded;
  if (const Fault fault = decode(Bytes(token).first(kTokenSize), decoded); fault != Fault::kNone) {
    return refuse_purge(fault);
  }
  ucs_status_t first_error = UCS_OK;
  std::array<std::byte, kMaxFrame> scratch;
  SendQueue& queue = sender().queue();
  // Every slot is settled here, so the queue has no error to return.
  static_cast<void>(queue.purge(decoded, [&](const Operation& found) {
    Slot* slot = sender().slots().first_if_at(found.wqe.index.value());
    auto* attached = static_cast<Slot*>(found.context);
    const Slot::Use use = slot != nullptr ? slot->use : Slot::Use{};
    const bool is_flush_of_put = attached != nullptr && attached != slot;
    const bool is_empty_put = found.kind == OperationKind::kPut && found.wqe.length == 0;
    if (!is_flush_of_put && !is_empty_put) {
      const ucs_status_t status =
          verbs::hand_over(describe_operation(found, use, scratch),
                           slot != nullptr ? slot->own_fault : UCS_OK, report, first_error);
      if (use.done != nullptr) {
        slot->use.done = nullptr;
        if (status != UCS_OK) {
          use.done->complete(status);
        }
      }
    }
    // A put that was not reported before its flush has arrived whole, and the peer has drained it.
    if (attached != nullptr) {
      sender().slots().finish(*attached, UCS_OK);
    }
    return UCS_OK;
  }));
  return queue.fault() == Fault::kNone ? first_error : refuse_purge(queue.fault());
}

}  // namespace ucxft::mlx5
