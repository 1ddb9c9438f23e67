#include "ucp/rndv/outgoing.h"

#include <bitset>

#include "ucp/connection.h"
#include "ucp/worker.h"

namespace ucxft::rndv {

Outgoing::Outgoing(Peer& peer, Request& request)
    : Transfer(peer, &request, request.memory(), false), contiguous_(request.buffer.contiguous()) {}

void Outgoing::offer(Peer& peer, Request& request, Bytes header) {
  auto& transfer = peer.worker().exchanges().open<Outgoing>(peer, request);
  const bool readable = transfer.contiguous_ && transfer.length_ > 0;
  const Offer offer{transfer.id(), transfer.length_,
                    readable ? reinterpret_cast<uintptr_t>(transfer.data_) : 0};
  std::array<std::byte, sizeof(Offer) + kMaxRails * sizeof(RailKey)> body;
  std::byte* end = copy_bytes(body.data(), bytes_of(offer));

  // A key for every rail that has a route, as the receiver may have to read over any of them.
  peer.connect();
  if (readable && peer.connection() != nullptr) {
    std::bitset<kMaxRails> listed;
    for (const auto& route : peer.connection()->failover().routes()) {
      const uint8_t rail = route->path().local_rail;
      if (const Registration* memory = listed[rail] ? nullptr : transfer.registration(rail)) {
        listed[rail] = transfer.gave_keys_ = true;
        end = copy_bytes(end, bytes_of(RailKey{rail, memory->remote_key}));
      }
    }
  }
  peer.send(header, {body.data(), end});
}

void Outgoing::on_range(Peer& peer, const RangeHeader& header) {
  auto* transfer = peer.worker().exchanges().find<Outgoing>(peer, header.sender);
  const bool pushes = header.type == FrameType::kPush;
  // The keeper lets a receipt overtake a request to stream.
  if (transfer == nullptr && !pushes) {
    return;
  }
  if (transfer == nullptr || header.length == 0 || header.offset > transfer->length_ ||
      header.length > transfer->length_ - header.offset ||
      (pushes && (!transfer->contiguous_ || transfer->stream_until_ > 0)) ||
      (!pushes && (transfer->in_flight() || !transfer->ranges_.empty()))) {
    throw MalformedFrame("it asks for data that was not offered");
  }
  transfer->receiver_ = header.receiver;
  if (pushes) {
    transfer->add_range({header.offset, header.length});
  } else {
    transfer->stream_until_ = header.offset + header.length;
    peer.schedule_stream(*transfer);
  }
}

bool Outgoing::offers(Bytes part) const {
  const uint64_t offset =
      reinterpret_cast<uintptr_t>(part.data()) - reinterpret_cast<uintptr_t>(data_);
  return request_ != nullptr && contiguous_ && offset <= length_ && part.size() <= length_ - offset;
}

bool Outgoing::run() { return stream_until_ > 0 ? stream() : post_ranges(); }

bool Outgoing::post(const LaneInUse& lane, Range range, Completion& done) {
  return send_bulk(lane, range, receiver_, range.offset, done);
}

bool Outgoing::stream() {
  std::array<std::byte, kMaxPiece> scratch;
  while (request_ != nullptr && !outcome_ && request_->buffer.position() < stream_until_) {
    if (!peer_.has_room() || !peer_.takes(kMaxPiece)) {
      return false;
    }
    const Bytes piece = request_->buffer.read(scratch);
    if (piece.empty()) {
      abandon(UCS_ERR_INVALID_PARAM);
      break;
    }
    peer_.send(bytes_of(PieceHeader{FrameType::kFragment, receiver_}), piece,
               request_->buffer.position() < stream_until_);
  }
  return true;
}

void Outgoing::on_receipt(ucs_status_t status) {
  // The withdrawal may have crossed the receipt, and would then be remembered for ever.
  if (request_ == nullptr) {
    peer_.send(bytes_of(ExchangeHeader{FrameType::kWithdraw, id(), UCS_OK}));
  }
  has_receipt_ = true;
  conclude(status);
  settle();
}

void Outgoing::settle() {
  if (has_receipt_ && !in_flight()) {
    end(*outcome_);
  } else if (outcome_ && request_ != nullptr && !in_flight()) {
    abandon(*outcome_);
  }
}

// It stays until the receipt, so that its keys stay valid for a read that is under way.
void Outgoing::abandon(ucs_status_t status) {
  if (request_ != nullptr && !has_receipt_) {
    peer_.send(bytes_of(ExchangeHeader{FrameType::kWithdraw, id(), status}));
    peer_.send_now();  // The user is about to reuse the buffer, which the peer may be reading.
  }
  Transfer::abandon(status);
}

// A receipt stands, even if the acknowledgement of the last chunk was lost with the peer.
void Outgoing::on_peer_gone(ucs_status_t status) { end(outcome_.value_or(status)); }

}  // namespace ucxft::rndv
