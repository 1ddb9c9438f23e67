#include "ucp/rndv/incoming.h"

#include <algorithm>

#include "ucp/flush.h"
#include "ucp/worker.h"

namespace ucxft::rndv {
namespace {

// Fragments wait in memory while the receiver's owner is away, so only this many bytes are asked
// for.
constexpr uint64_t kStreamWindow = uint64_t{2} << 20;

}  // namespace

Incoming::Incoming(Peer& peer, Request& request, const Offer& offer, const RailKeys& keys)
    : Pull(peer, request, {request.buffer.data(), offer.length}, offer.address, keys,
           Reads::kWherePossible),
      sender_(offer.sender) {}

Offer Incoming::parse(Bytes offer) {
  const auto header = take_header<Offer>(offer);
  if (!parse_rail_keys(offer)) {
    throw MalformedFrame("an offer has malformed keys");
  }
  return header;
}

void Incoming::accept(Peer& peer, Request& request, Bytes offer) {
  const auto header = take_header<Offer>(offer);
  Worker& worker = peer.worker();
  if (peer.gone()) {
    worker.requests().finish(request, peer.failure());
    return;
  }
  if (!peer.inbound()->withdrawn_offers.empty() &&
      peer.inbound()->withdrawn_offers.erase(ExchangeId{header.sender}) > 0) {
    request.note(UCS_ERR_CONNECTION_RESET);
  }
  if (header.length > request.buffer.length()) {
    request.note(UCS_ERR_MESSAGE_TRUNCATED);
  }
  if (request.result != UCS_OK || header.length == 0) {
    peer.send_receipt(header.sender, UCS_OK);
    worker.requests().finish(request, UCS_OK);
    return;
  }
  worker.exchanges().open<Incoming>(peer, request, header, *parse_rail_keys(offer)).start();
}

void Incoming::start() {
  if (address_ == 0 || !request_->buffer.contiguous()) {
    ask_for_more_stream();
  } else if (peer_.is_self()) {
    copy_from_self();
  } else {
    start_with({0, length_});
  }
}

void Incoming::copy_from_self() {
  const Exchange* sender = peer_.worker().exchanges().find(peer_, sender_);
  if (sender->request() == nullptr) {
    conclude(UCS_ERR_CONNECTION_RESET);
  } else {
    std::memmove(data_, sender->request()->buffer.data(), length_);
    missing_ = 0;
  }
  settle();
}

void Incoming::ask(FrameType type, Range range) {
  peer_.send(bytes_of(RangeHeader{type, sender_, id(), range.offset, range.length}));
}

void Incoming::ask_for_more_stream() {
  const uint64_t received = length_ - missing_;
  if (stream_asked_ < length_ && stream_asked_ <= received + kStreamWindow / 2) {
    const uint64_t until = std::min(length_, received + kStreamWindow);
    ask(FrameType::kStream, {stream_asked_, until - stream_asked_});
    stream_asked_ = until;
  }
}

void Incoming::on_fragment(Peer& peer, Bytes frame) {
  const auto header = take_header<PieceHeader>(frame);
  // A transfer that has failed leaves fragments on their way.
  auto* transfer = peer.worker().exchanges().find<Incoming>(peer, header.to);
  if (transfer == nullptr || transfer->outcome_) {
    return;
  }
  if (transfer->stream_asked_ == 0 || frame.size() > transfer->missing_) {
    throw MalformedFrame("a fragment was not asked for");
  }
  transfer->missing_ -= frame.size();
  if (const ucs_status_t status = transfer->request_->buffer.write(frame); status != UCS_OK) {
    transfer->conclude(status);
  } else {
    transfer->ask_for_more_stream();
  }
  transfer->settle();
}

void Incoming::on_withdraw(Peer& peer, const ExchangeHeader& header) {
  const ExchangeId sender = header.exchange;
  if (header.status == UCS_OK) {
    peer.inbound()->withdrawn_offers.erase(sender);
    return;
  }
  auto* transfer = static_cast<Incoming*>(peer.exchanges().find([&](Exchange& exchange) {
    const auto* incoming = dynamic_cast<Incoming*>(&exchange);
    return incoming != nullptr && incoming->sender_ == sender;
  }));
  if (transfer == nullptr) {
    peer.inbound()->withdrawn_offers.insert(sender);
    return;
  }
  transfer->conclude(UCS_ERR_CONNECTION_RESET);
  transfer->settle();
}

bool Incoming::run() { return clear_withdrawals(peer_) && Pull::run(); }

void Incoming::settle() {
  if (finished()) {
    // What goes wrong with a receive is the receiver's to report.
    peer_.send_receipt(sender_, UCS_OK);
    end(outcome_.value_or(UCS_OK));
  }
}

}  // namespace ucxft::rndv
