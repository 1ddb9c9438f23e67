#include "ucp/rndv/incoming.h"

#include <algorithm>

#include "ucp/worker.h"

namespace ucxft::rndv {
namespace {

// Fragments wait in memory while the receiver's owner is away, so only this many bytes are asked
// for.
constexpr uint64_t kStreamWindow = uint64_t{2} << 20;

}  // namespace

Incoming::Incoming(Peer& peer, Request& request, const Offer& offer)
    : Transfer(peer, request, offer.length, true), offer_(offer), missing_(offer.length) {}

Offer Incoming::parse(Bytes offer) {
  const auto header = take_header<Offer>(offer);
  if (offer.size() > kMaxRails * sizeof(OfferKey)) {
    throw MalformedFrame("an offer has too many keys");
  }
  while (!offer.empty()) {
    if (take_header<OfferKey>(offer).rail >= kMaxRails) {
      throw MalformedFrame("an offer has a key for no rail");
    }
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
  if (!peer.withdrawn_offers.empty() &&
      peer.withdrawn_offers.erase(ExchangeId{header.sender}) > 0) {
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
  worker.exchanges().open<Incoming>(peer, request, header).start(offer);
}

void Incoming::start(Bytes keys) {
  for (OfferKey key{}; take(keys, key);) {
    keys_[key.rail] = uint32_t{key.key};
  }
  if (offer_.address == 0 || !request_->buffer.contiguous()) {
    ask_for_more_stream();
  } else if (peer_.is_self()) {
    copy_from_self();
  } else {
    // At once, as the receiver may not call progress again before it computes.
    ranges_.push_back({0, length_});
    if (peer_.has_bulk_waiting() || !run()) {
      peer_.schedule_bulk(*this);
    }
  }
}

void Incoming::copy_from_self() {
  const Exchange* sender = peer_.worker().exchanges().find(peer_, offer_.sender);
  if (sender->request() == nullptr) {
    conclude(UCS_ERR_CONNECTION_RESET);
  } else {
    std::memmove(data_, sender->request()->buffer.data(), length_);
    missing_ = 0;
  }
  settle();
}

void Incoming::ask(FrameType type, Range range) {
  peer_.send(bytes_of(RangeHeader{type, offer_.sender, id(), range.offset, range.length}));
}

size_t Incoming::chunk_limit(const BulkLane& lane) {
  const size_t most = lane.channel->traits().max_get;
  return most > 0 && keys_[lane.remote_rail] && registration(lane.local_rail) != nullptr ? most : 0;
}

bool Incoming::post(const BulkLane& lane, Range range, Completion& done) {
  return lane.channel->get({data_ + range.offset, range.length}, *registration(lane.local_rail),
                           {offer_.address + range.offset, *keys_[lane.remote_rail]}, done);
}

bool Incoming::run() {
  const auto lanes = peer_.bulk_lanes();
  if (lanes.empty() ||
      std::ranges::any_of(lanes, [&](const BulkLane& lane) { return chunk_limit(lane) > 0; })) {
    return post_ranges();
  }
  for (const Range range : std::exchange(ranges_, {})) {
    pushes_awaited_ += range.length;
    ask(FrameType::kPush, range);
  }
  return true;
}

bool Incoming::expects(const BulkHeader& header) const {
  return header.length <= pushes_awaited_ && header.offset <= length_ - header.length;
}

std::byte* Incoming::target(const BulkHeader& header) const {
  return outcome_ ? nullptr : data_ + header.offset;
}

void Incoming::on_placed(uint64_t length) {
  pushes_awaited_ -= length;
  missing_ -= length;
  settle();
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
  const auto header = take_header<FragmentHeader>(frame);
  // A transfer that has failed leaves fragments on their way.
  auto* transfer = peer.worker().exchanges().find<Incoming>(peer, header.receiver);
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

void Incoming::on_withdraw(Peer& peer, ExchangeId sender) {
  auto* transfer = static_cast<Incoming*>(peer.exchanges().find([&](Exchange& exchange) {
    const auto* incoming = dynamic_cast<Incoming*>(&exchange);
    return incoming != nullptr && incoming->offer_.sender == sender;
  }));
  if (transfer == nullptr) {
    peer.withdrawn_offers.insert(sender);
    return;
  }
  transfer->conclude(UCS_ERR_CONNECTION_RESET);
  transfer->settle();
}

void Incoming::on_receipt(ucs_status_t /*status*/) {
  throw MalformedFrame("a receipt names a receive");
}

void Incoming::abandon(ucs_status_t status) {
  conclude(status);
  Exchange::abandon(status);
  peer_.worker().exchanges().settle_later(*this);
}

void Incoming::settle() {
  if ((missing_ == 0 || outcome_) && !in_flight()) {
    // What goes wrong with a receive is the receiver's to report.
    peer_.send_receipt(offer_.sender, UCS_OK);
    end(outcome_.value_or(UCS_OK));
  }
}

}  // namespace ucxft::rndv
