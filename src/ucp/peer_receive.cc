#include "common/log.h"
#include "ucp/connection.h"
#include "ucp/endpoint.h"
#include "ucp/peer.h"
#include "ucp/rma/initiator.h"
#include "ucp/rma/target.h"
#include "ucp/rndv/incoming.h"
#include "ucp/rndv/outgoing.h"
#include "ucp/worker.h"

namespace ucxft {
namespace {

ucs_status_t checked_status(int8_t status) {
  if (status > UCS_OK || status <= UCS_ERR_LAST) {
    throw MalformedFrame("a status is out of range");
  }
  return static_cast<ucs_status_t>(status);
}

}  // namespace

template <typename Work>
[[gnu::always_inline]] inline void Peer::unless_malformed(Work work) {
  try {
    work();
  } catch (const MalformedFrame& error) {
    reject(UCS_ERR_IO_ERROR, error.what());
  } catch (const std::bad_alloc&) {
    reject(UCS_ERR_NO_MEMORY, "there is no memory for its message");
  }
}

// Flattened, so that the commonest frames reach their protocols without a call.
[[gnu::flatten]] void Peer::on_frame(Bytes frame) {
  unless_malformed([&] {
    if (static_cast<FrameType>(frame[0]) == FrameType::kBatch) {
      Batch::for_each(frame, [this](Bytes inner) { take_frame(inner); });
    } else {
      take_frame(frame);
    }
  });
}

void Peer::take_frame(Bytes frame) {
  if (needs_owner(static_cast<FrameType>(frame[0])) &&
      (!worker_.driven_by_owner() || !in_use_->inbound.deferred.empty())) [[unlikely]] {
    defer(frame);
  } else {
    dispatch(frame);
  }
}

[[gnu::noinline]] void Peer::defer(Bytes header, Bytes payload) {
  inbound()->deferred.push(header, payload);
  worker_.catch_up_later(*this);
  // It is charged what it will take as an unexpected message, which for a short one is far more.
  worker_.budget().charge(*this, tag::unexpected_cost(header.size() + payload.size()));
}

void Peer::dispatch(Bytes frame) {
  const auto type = static_cast<FrameType>(frame[0]);
  if (rejected_) [[unlikely]] {
    return;
  }
  if (type == FrameType::kTag) {
    const auto header = take_header<TagHeader>(frame);
    worker_.tags().on_whole(*this, header.tag, 0, frame);
  } else if (type == FrameType::kAm) {
    worker_.active_messages().on_eager(*this, frame);
  } else {
    handle(type, frame);
  }
}

[[gnu::cold, gnu::noinline]] void Peer::reject(ucs_status_t status, const char* why) {
  UCXFT_ERROR("cannot take a frame from %s: %s", address_.name.c_str(), why);
  rejected_ = true;
  if (connection_) {
    connection_->fail_later(status, why);
  } else {
    on_gone(status);
  }
}

[[gnu::noinline]] void Peer::handle(FrameType type, Bytes frame) {
  switch (type) {
    case FrameType::kTagSync: {
      const auto header = take_header<TagSyncHeader>(frame);
      return worker_.tags().on_whole(*this, header.tag, header.receipt, frame);
    }
    case FrameType::kTagFirst:
      return worker_.tags().on_first(*this, frame);
    case FrameType::kMore:
      frame = frame.subspan(sizeof(type));
      return inbound()->arriving_message != nullptr
                 ? worker_.active_messages().on_more(*this, frame)
                 : worker_.tags().on_more(*this, frame);
    case FrameType::kAmOffer:
      return worker_.active_messages().on_first(*this, frame);
    case FrameType::kPut:
      return rma::on_put(*this, frame);
    case FrameType::kCardPut:
      return rma::on_card_put(*this, frame);
    case FrameType::kGet:
    case FrameType::kGetBulk:
      return rma::on_get(*this, frame);
    case FrameType::kAtomic:
      return rma::on_atomic(*this, frame);
    case FrameType::kReply:
      return rma::on_reply(*this, frame);
    case FrameType::kFault:
      return rma::on_fault(*this, frame);
    case FrameType::kStreamData:
      return stream::on_data(*this, frame);
    case FrameType::kStreamRead:
      return stream::on_read(*this, frame);
    case FrameType::kAccept:
      return worker_.switchboard().on_accept(*this, take_header<PieceHeader>(frame).to);
    case FrameType::kClose:
      return worker_.endpoints().on_far_end_closed(*this, take_header<PieceHeader>(frame).to);
    case FrameType::kTagOffer:
      return worker_.tags().on_offer(*this, frame);
    case FrameType::kPush:
    case FrameType::kStream:
      return rndv::Outgoing::on_range(*this, take_header<RangeHeader>(frame));
    case FrameType::kFragment:
      return rndv::Incoming::on_fragment(*this, frame);
    case FrameType::kWithdraw: {
      const auto header = take_header<ExchangeHeader>(frame);
      return rndv::Incoming::on_withdraw(*this, header);
    }
    case FrameType::kFlush:
      return send_receipt(take_header<ExchangeHeader>(frame).exchange, UCS_OK);
    case FrameType::kReceipt: {
      const auto header = take_header<ExchangeHeader>(frame);
      // A get that failed in two places is refused twice.
      if (Exchange* exchange = worker_.exchanges().find(*this, header.exchange)) {
        exchange->on_receipt(checked_status(header.status));
      }
      return;
    }
    case FrameType::kThrottle:
    case FrameType::kResume:
      throttled_ = type == FrameType::kThrottle;
      return resume_parked();
    case FrameType::kKeepAlive:
      return;
    default:
      break;
  }
  throw MalformedFrame("a frame has an unknown type");
}

std::byte* Peer::bulk_target(const BulkHeader& header) {
  if ((header.transfer & rma::kRegionBit) != 0) {
    return rejected_ ? nullptr : rma::bulk_target(*this, header);
  }
  auto* transfer = worker_.exchanges().find<rndv::Pull>(*this, header.transfer);
  if (transfer == nullptr || rejected_) {
    return nullptr;
  }
  if (!transfer->expects(header)) {
    reject(UCS_ERR_IO_ERROR, "bulk data lies outside its message");
    return nullptr;
  }
  return transfer->target(header);
}

void Peer::on_bulk_placed(const BulkHeader& header) {
  if ((header.transfer & rma::kRegionBit) != 0) {
    rma::on_bulk_placed(*this, header);
  } else if (bulk_target(header) != nullptr) {
    worker_.exchanges().find<rndv::Pull>(*this, header.transfer)->on_placed(header.length);
  }
}

void Peer::on_lane_event() { connection_->on_lane_event(); }

bool Peer::would_help_with(Bytes data) const {
  const auto offers_it = [data](const Exchange& exchange) {
    const auto* message = dynamic_cast<const rndv::Outgoing*>(&exchange);
    return message != nullptr && message->offers(data);
  };
  return worker_.driven_by_owner() && exchanges_.find(offers_it) != nullptr;
}

size_t Peer::unexpected_bytes() const { return worker_.budget().used(); }

bool Peer::is_sending() const { return !worker_.outflow().empty(); }

unsigned Peer::catch_up() {
  // Handling a frame may defer another, when the peer is this worker.
  FrameQueue frames = in_use_ ? std::exchange(inbound()->deferred, {}) : FrameQueue();
  unsigned handled = 0;
  for (; !frames.empty(); frames.pop(), ++handled) {
    unless_malformed([&] { dispatch(frames.front()); });
    worker_.budget().refund(tag::unexpected_cost(frames.front().size()));
  }
  if (gone_) {
    report_gone();
    ++handled;
  }
  return handled;
}

void Peer::report_gone() {
  if (in_use_) {
    worker_.tags().on_peer_gone(*this);
    worker_.active_messages().on_peer_gone(*this);
  }
  // A flush has nothing left to wait for when the peer has left in good order.
  waiting_.for_each(
      [&](Request& request) { drop(request, request.is_flush ? *gone_ : failure()); });
  exchanges_.for_each([&](Exchange& exchange) {
    const Request* request = exchange.request();
    exchange.on_peer_gone(request != nullptr && request->is_flush ? *gone_ : failure());
  });
  endpoints_.for_each(
      [&](Endpoint& endpoint) { worker_.endpoints().fail_later(endpoint, failure()); });
}

}  // namespace ucxft
