#include <algorithm>

#include "common/error.h"
#include "common/log.h"
#include "uct_tcp/lane.h"

namespace ucxft::tcp {
namespace {

// What follows bulk data is usually more of it. Reading little keeps that out of the batch
// buffer, from which it would have to be copied.
constexpr size_t kPeekSize = 512;

constexpr size_t kShortRead = 1400;  // one packet

// One socket must not starve the others.
constexpr unsigned kReadsPerPoll = 8;

}  // namespace

unsigned Lane::receive() {
  const uint64_t before = arrived_;
  for (unsigned i = 0; i < kReadsPerPoll && state_ == State::kConnected; ++i) {
    // The replies to one read share one write.
    answering_ = true;
    const bool may_have_more = bulk_ ? read_bulk() : read_batch();
    answering_ = false;
    if (owed_ == Owed::kNow || received_ - received_acknowledged_ >= ReplayRing::kAckInterval) {
      acknowledge_now();
    } else if (ring_.unwritten() > 0) {
      send_gathered();
    }
    if (!may_have_more) {
      break;
    }
  }
  if (arrived_ == before) {
    return 0;
  }
  idle_at_ = kNever;
  group_.ticking.push_back(*this);
  group_.poller.favour(*this);
  if (arrived_ - before > kShortRead) {
    group_.poller.expect_long_messages();
  }
  return 1;
}

ssize_t Lane::read_into(std::span<iovec> pieces) {
  msghdr message{nullptr, 0, pieces.data(), pieces.size()};
  const ssize_t size = pieces.size() == 1
                           ? recv(socket_.get(), pieces[0].iov_base, pieces[0].iov_len, 0)
                           : recvmsg(socket_.get(), &message, 0);
  if (size > 0) {
    arrived_ += size;
    group_.traffic.received += size;
    return size;
  }
  if (size == 0 || !would_block(errno)) {
    break_with(size == 0 ? "closed by the peer" : errno_text());
  }
  return 0;
}

bool Lane::read_batch() {
  std::byte* batch = group_.batch.get();
  const size_t kept = partial_.size();
  iovec room{batch + kept, expects_bulk_ ? kPeekSize : LaneGroup::kBatchSize - kept};
  const size_t size = read_into({&room, 1});
  if (size > 0) {
    copy_bytes(batch, partial_);
    parse({batch, kept + size});
  }
  return size == room.iov_len;
}

bool Lane::read_bulk() {
  std::byte* batch = group_.batch.get();
  std::byte* target = owner_.bulk_target(*bulk_);
  const size_t missing = bulk_->length - bulk_placed_;
  if (target == nullptr) {
    return read_batch();
  }
  std::array<iovec, 2> pieces{iovec{target + bulk_placed_, missing}, iovec{batch, kPeekSize}};
  const size_t size = read_into(pieces);
  advance_bulk(std::min(size, missing));
  if (size > missing) {
    parse({batch, size - missing});
  }
  // A long read gives the sender time to go on, and our owner may not poll again for a while.
  return size > missing ? size == missing + kPeekSize : size >= kLongestWrite;
}

void Lane::parse(Bytes bytes) {
  while (!bytes.empty() && state_ == State::kConnected) {
    if (bulk_) {
      place_bulk(bytes);
    } else if (!parse_record(bytes)) {
      break;
    }
  }
  partial_.assign(bytes.begin(), bytes.end());
}

bool Lane::parse_record(Bytes& bytes) {
  Bytes rest = bytes;
  RecordHeader header{};
  if (!take(rest, header)) {
    return false;
  }
  const auto malformed = [&](const char* why) {
    UCXFT_ERROR("malformed record on %s: %s", group_.interface.name.c_str(), why);
    break_with("malformed record");
    return false;
  };
  if (header.size > kMaxFrame) {
    return malformed("it is too long");
  }
  if (rest.size() < header.size) {
    return false;
  }
  if (header.acknowledged != static_cast<uint32_t>(ring_.head()) &&
      !(ring_.was_written(header.acknowledged) && ring_.acknowledge(header.acknowledged))) {
    return malformed("it acknowledges what was never sent");
  }
  Bytes body = rest.first(header.size);
  bytes = rest.subspan(header.size);

  if (header.kind == RecordHeader::Kind::kFrame && !body.empty()) [[likely]] {
    received_ += sizeof(header) + header.size;
    owed_ = std::max(owed_, Owed::kSoon);
    expects_bulk_ = expects_bulk_ && header.size < kPeekSize / 4;
    owner_.on_frame(body);
  } else if (header.kind == RecordHeader::Kind::kAck && body.empty()) {
    received_ += sizeof(header);
  } else if (BulkHeader bulk{}; header.kind == RecordHeader::Kind::kBulk && take(body, bulk) &&
                                body.empty() && bulk.length > 0 &&
                                bulk.length <= traits().max_bulk) {
    bulk_ = bulk;
  } else {
    return malformed("its kind and size do not fit");
  }
  return true;
}

void Lane::place_bulk(Bytes& bytes) {
  const size_t size = std::min<size_t>(bytes.size(), bulk_->length - bulk_placed_);
  if (std::byte* target = owner_.bulk_target(*bulk_)) {
    copy_bytes(target + bulk_placed_, bytes.first(size));
  }
  bytes = bytes.subspan(size);
  advance_bulk(size);
}

void Lane::advance_bulk(size_t size) {
  bulk_placed_ += size;
  if (bulk_placed_ == bulk_->length) {
    const BulkHeader placed = *std::exchange(bulk_, std::nullopt);
    received_ += kBulkRecord;
    bulk_placed_ = 0;
    // The sender's buffer and window wait for this.
    owed_ = Owed::kNow;
    expects_bulk_ = true;
    owner_.on_bulk_placed(placed);
  }
}

}  // namespace ucxft::tcp
