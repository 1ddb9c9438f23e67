#include "uct_mlx5/token_lane.h"

#include <array>

#include "common/log.h"

namespace ucxft::mlx5 {
namespace {

using Kind = ucxft::Operation::Kind;

// A frame is put together in `scratch`, as it may lie across the send queue's end.
ucxft::Operation describe_operation(const Operation& found, const Slot* slot,
                                    MutableBytes scratch) {
  const Kind kind = slot != nullptr ? slot->use.kind : Kind::kFrame;
  if (kind == Kind::kFrame) {
    return {kind, scratch.first(found.wqe.copy_payload(0, scratch))};
  }
  if (kind == Kind::kPut) {
    return {kind,
            slot->use.memory.subspan(found.delivered_bytes),
            {found.wqe.remote.address + found.delivered_bytes, found.wqe.remote.rkey},
            slot->use.done};
  }
  return {.kind = kind, .completion = slot->use.done};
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

bool TokenLane::send(Bytes header, Bytes payload, bool more) {
  return post_frame(header, payload, more);
}

bool TokenLane::send_bulk(const BulkHeader& header, const std::byte* data,
                          const Registration* registration, Completion& done) {
  return post_bulk(header, registration, {Kind::kBulk, Bytes(data, header.length), &done});
}

bool TokenLane::get(MutableBytes to, const Registration& registration, RemoteMemory from,
                    Completion& done) {
  return post_rdma(registration, from, {Kind::kGet, to, &done});
}

bool TokenLane::put(Bytes from, const Registration& registration, RemoteMemory to,
                    Completion& done) {
  return post_rdma(registration, to, {Kind::kPut, from, &done});
}

ucxft::RxToken TokenLane::rx_token() const {
  ucxft::RxToken token{};
  copy_bytes(token.data(), encode(card_token()));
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
  // The queue's own result would count an operation's own fault as a failure of the purge.
  static_cast<void>(queue.purge(decoded, [&](const Operation& found) {
    auto* slot = static_cast<Slot*>(found.context);
    const ucs_status_t status =
        hand_over(describe_operation(found, slot, scratch),
                  slot != nullptr ? slot->own_fault : UCS_OK, report, first_error);
    if (status == UCS_OK && slot != nullptr) {
      sender().release(*slot);
    }
    return status;
  }));
  return queue.fault() == Fault::kNone ? first_error : refuse_purge(queue.fault());
}

}  // namespace ucxft::mlx5
