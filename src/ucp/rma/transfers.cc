#include "ucp/rma/transfers.h"

#include "ucp/rma/initiator.h"
#include "ucp/worker.h"

namespace ucxft::rma {
Put::Put(Peer& peer, Request& request, const RemoteKey& key, uint64_t address)
    : Transfer(peer, &request, request.memory(), false),
      region_(key.region),
      address_(address),
      keys_(key.card_keys) {}

void Put::begin() {
  ++peer_.order().transfers;
  start_with({0, length_});
}

bool Put::by_card(const LaneInUse& lane) {
  return lane.channel->traits().max_put > 0 && keys_[lane.remote_rail] &&
         registration(lane.local_rail) != nullptr;
}

size_t Put::chunk_limit(const LaneInUse& lane) {
  const ChannelTraits& traits = lane.channel->traits();
  if (by_card(lane)) {
    return traits.max_put;
  }
  return traits.confirms_bulk ? traits.max_bulk : 0;
}

bool Put::post(const LaneInUse& lane, Range range, Completion& done) {
  if (by_card(lane)) {
    return lane.channel->put({data_ + range.offset, range.length}, *registration(lane.local_rail),
                             {address_ + range.offset, *keys_[lane.remote_rail]}, done);
  }
  // It counts as a message, so that a flush asks the peer and hears of a stale key.
  ++peer_.order().messages.sent;
  return send_bulk(lane, range, region_, address_ + range.offset, done);
}

bool Put::run() {
  if (has_lane()) {
    return post_ranges();
  }
  while (!ranges_.empty() && peer_.has_room() && peer_.takes(kMaxReply)) {
    const Range piece = take_range(kMaxReply);
    put_as_frames(peer_, {data_ + piece.offset, piece.length}, region_, address_ + piece.offset);
  }
  // Not before, or the keeper would never find it settled, and spin while the lane is full.
  if (ranges_.empty()) {
    peer_.worker().exchanges().settle_later(*this);
  }
  return ranges_.empty();
}

void Put::settle() {
  if (ranges_.empty() && !in_flight()) {
    --peer_.order().transfers;
    note_end(peer_, request_, outcome_.value_or(UCS_OK));
    end(outcome_.value_or(UCS_OK));
  }
}

Get::Get(Peer& peer, Request& request, const RemoteKey& key, uint64_t address)
    : Pull(peer, request, request.memory(), address, key.card_keys, Reads::kOnlyWithTokens),
      region_(key.region) {}

void Get::begin() {
  ++peer_.order().transfers;
  start_with({0, length_});
}

void Get::ask_for_push(Range range) {
  peer_.send(bytes_of(GetHeader{FrameType::kGetBulk, region_, address_ + range.offset, range.length,
                                id(), range.offset}));
}

void Get::on_receipt(ucs_status_t status) {
  conclude(status == UCS_OK ? UCS_ERR_IO_ERROR : status);
  settle();
}

void Get::settle() {
  if (finished()) {
    --peer_.order().transfers;
    note_end(peer_, request_, outcome_.value_or(UCS_OK));
    end(outcome_.value_or(UCS_OK));
  }
}

GetResponse::GetResponse(Peer& peer, const GetHeader& get)
    : Transfer(peer, nullptr, {reinterpret_cast<std::byte*>(get.address), get.length}, false),
      get_(get) {}

// The region is checked at each turn, as it may be unmapped between them.
bool GetResponse::run() {
  if (peer_.worker().regions().reach(get_.region, get_.address, get_.length, kRead) == nullptr) {
    conclude(UCS_ERR_INVALID_ADDR);
    peer_.worker().exchanges().settle_later(*this);
  }
  return post_ranges();
}

bool GetResponse::post(const LaneInUse& lane, Range range, Completion& done) {
  return send_bulk(lane, range, get_.reply_to, get_.offset + range.offset, done);
}

void GetResponse::settle() {
  if (ranges_.empty() && !in_flight()) {
    if (outcome_) {
      peer_.send_receipt(get_.reply_to, *outcome_);
    }
    end(UCS_OK);
  }
}

}  // namespace ucxft::rma
