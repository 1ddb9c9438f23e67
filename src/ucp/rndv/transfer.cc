#include "ucp/rndv/transfer.h"

#include <algorithm>

#include "ucp/worker.h"

namespace ucxft::rndv {
namespace {

// Splitting anything smaller between lanes costs more than it saves. It fills two TCP packets.
constexpr size_t kLeastStripe = size_t{124} << 10;

// A slow lane must not be left with a long chunk when the others have finished.
constexpr double kStripeSeconds = 400e-6;

}  // namespace

Transfer::Transfer(Peer& peer, Request* request, MutableBytes memory, bool writable)
    : Exchange(peer, request),
      data_(memory.data()),
      length_(memory.size()),
      outflow_(peer.worker().outflow()),
      writable_(writable) {
  outflow_.on_start(writable_ ? 0 : length_);
}

Transfer::~Transfer() { outflow_.on_end(writable_ ? 0 : length_); }

void Transfer::abandon(ucs_status_t status) {
  conclude(status);
  Exchange::abandon(*outcome_);
  peer_.worker().exchanges().settle_later(*this);
}

void Transfer::on_receipt(ucs_status_t /*status*/) {
  throw MalformedFrame("a receipt names a transfer that expects none");
}

void Transfer::add_range(Range range) {
  if (!outcome_) {
    ranges_.push_back(range);
    peer_.schedule_bulk(*this);
  }
}

void Transfer::start_with(Range range) {
  ranges_.push_back(range);
  if (peer_.has_bulk_waiting() || !run()) {
    peer_.schedule_bulk(*this);
  }
}

Transfer::Range Transfer::take_range(size_t most) {
  Range& first = ranges_.front();
  const Range taken{first.offset, std::min(first.length, most)};
  first = {taken.offset + taken.length, first.length - taken.length};
  if (first.length == 0) {
    ranges_.pop_front();
  }
  return taken;
}

bool Transfer::has_lane() {
  const auto lanes = peer_.bulk_lanes();
  return lanes.empty() ||
         std::ranges::any_of(lanes, [&](const LaneInUse& lane) { return chunk_limit(lane) > 0; });
}

bool Transfer::post_ranges() {
  for (size_t refusals = 0; !ranges_.empty() && refusals < peer_.bulk_lanes().size();) {
    refusals = post_chunk(peer_.next_bulk_lane()) ? 0 : refusals + 1;
  }
  return ranges_.empty() || holds_last_byte();
}

bool Transfer::holds_last_byte() const {
  return has_lent_ && in_flight() && ranges_.size() == 1 && ranges_.front().length == 1;
}

bool Transfer::lends(const LaneInUse& lane, Range range) {
  if (!lane.channel->traits().lends || range.length == 1) {
    return false;
  }
  if (!worth_lending_) {
    worth_lending_ = outflow_.is_worth_lending({data_, length_});
  }
  return *worth_lending_;
}

bool Transfer::send_bulk(const LaneInUse& lane, Range range, uint64_t target, uint64_t offset,
                         Completion& done) {
  const BulkHeader header{target, offset, range.length};
  if (!lends(lane, range)) {
    return lane.channel->send_bulk(header, data_ + range.offset, registration(lane.local_rail),
                                   done);
  }
  has_lent_ = true;
  return lane.channel->lend_bulk(header, data_ + range.offset, done);
}

bool Transfer::post_chunk(const LaneInUse& lane) {
  const size_t lanes = peer_.bulk_lanes().size();
  size_t share = (length_ + lanes - 1) / lanes;
  if (peer_.saturated()) {
    const auto brief = static_cast<size_t>(lane.channel->bulk_rate() * kStripeSeconds);
    share = std::min(share, brief - brief % kLeastStripe);
  }
  const size_t stripe = std::max(kLeastStripe, share);
  const Range waiting = ranges_.front();
  Range range{waiting.offset, std::min({waiting.length, stripe, chunk_limit(lane)})};
  const bool is_last = ranges_.size() == 1 && range.length == waiting.length;
  if (is_last && (lends(lane, range) || (has_lent_ && in_flight()))) {
    --range.length;
  }
  if (range.length == 0) {
    return false;
  }
  const auto chunk = chunks_.emplace(chunks_.end(), *this, range);
  chunk->position = chunk;
  if (!post(lane, range, *chunk)) {
    chunks_.erase(chunk);
    return false;
  }
  take_range(range.length);
  peer_.note_posted();
  return true;
}

const Registration* Transfer::registration(uint8_t rail) {
  auto& slot = registrations_[rail];
  if (!slot) {
    slot = peer_.worker().context().devices[rail]->register_memory({data_, length_}, writable_);
  }
  return slot->get();
}

void Transfer::conclude(ucs_status_t status) {
  outcome_ = outcome_.value_or(status);
  ranges_.clear();
}

void Transfer::Chunk::complete(ucs_status_t status) {
  // A cancelled chunk's lane went with its peer, whose end decides the outcome.
  if (status == UCS_OK) {
    transfer_.on_chunk_done(range_);
    if (transfer_.holds_last_byte() && transfer_.chunks_.size() == 1) {
      transfer_.peer_.schedule_bulk_first(transfer_);
    }
  } else if (status != UCS_ERR_CANCELED) {
    transfer_.conclude(status);
  }
  retire();
}

void Transfer::Chunk::reissue(size_t delivered) {
  transfer_.on_chunk_done({range_.offset, delivered});
  transfer_.add_range({range_.offset + delivered, range_.length - delivered});
  retire();
}

void Transfer::Chunk::retire() {
  transfer_.peer_.worker().exchanges().settle_later(transfer_);
  transfer_.chunks_.erase(position);
}

}  // namespace ucxft::rndv
