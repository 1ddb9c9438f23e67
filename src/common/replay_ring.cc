#include "common/replay_ring.h"

#include <algorithm>
#include <bit>
#include <cinttypes>
#include <utility>

#include "common/log.h"

namespace ucxft {
namespace {

constexpr size_t kMinCapacity = 1024;

// An acknowledgement is not checked against the records, so the head may lie inside one.
bool is_plausible(const RecordHeader& header) {
  return header.kind >= RecordHeader::Kind::kFrame && header.kind <= RecordHeader::Kind::kAck &&
         header.size <= kMaxFrame;
}

}  // namespace

ReplayRing::~ReplayRing() {
  while (!bulks_.empty()) {
    pop_bulk().complete(UCS_ERR_CANCELED);
  }
}

void ReplayRing::push_frame(uint32_t acknowledged, Bytes header, Bytes payload) {
  push(RecordHeader::Kind::kFrame, acknowledged, header, payload);
  operations_end_ = tail_;
}

void ReplayRing::push_bulk(uint32_t acknowledged, const BulkHeader& header, const std::byte* data,
                           Completion& done, bool lent) {
  push(RecordHeader::Kind::kBulk, acknowledged, bytes_of(header), {});
  operations_end_ = tail_;
  bulks_.push_back({tail_, {data, header.length}, &done, lent});
  bulk_bytes_ += header.length;
  unwritten_ += header.length;
}

void ReplayRing::push_ack(uint32_t acknowledged) {
  push(RecordHeader::Kind::kAck, acknowledged, {}, {});
}

void ReplayRing::push(RecordHeader::Kind kind, uint32_t acknowledged, Bytes header, Bytes payload) {
  const RecordHeader record{kind, static_cast<uint16_t>(header.size() + payload.size()),
                            acknowledged};
  const size_t size = sizeof(record) + record.size;
  if (tail_ - head_ + size > capacity_) {
    resize(std::bit_ceil(std::max<size_t>(kMinCapacity, tail_ - head_ + size)));
  }
  unwritten_ += size;
  const size_t offset = tail_ & (capacity_ - 1);
  if (offset + size <= capacity_) [[likely]] {
    copy_bytes(copy_bytes(copy_bytes(&storage_[offset], bytes_of(record)), header), payload);
    tail_ += size;
    return;
  }
  append(bytes_of(record));
  append(header);
  append(payload);
}

void ReplayRing::append(Bytes bytes) {
  const size_t offset = tail_ & (capacity_ - 1);
  const size_t first = std::min(bytes.size(), capacity_ - offset);
  copy_bytes(&storage_[offset], bytes.first(first));
  copy_bytes(storage_.get(), bytes.subspan(first));
  tail_ += bytes.size();
}

void ReplayRing::resize(size_t capacity) {
  const Bytes first = contiguous(head_, tail_);
  const Bytes second = contiguous(head_ + first.size(), tail_);
  const auto old = std::exchange(storage_, std::make_unique_for_overwrite<std::byte[]>(capacity));
  capacity_ = capacity;
  tail_ = head_;
  append(first);
  append(second);
}

void ReplayRing::shrink() {
  if (capacity_ > kMinCapacity && tail_ - head_ <= kMinCapacity) {
    resize(kMinCapacity);
  }
}

Bytes ReplayRing::contiguous(uint64_t from, uint64_t to) const {
  if (from == to) {
    return {};
  }
  const size_t offset = from & (capacity_ - 1);
  return {&storage_[offset], std::min<size_t>(to - from, capacity_ - offset)};
}

void ReplayRing::read(uint64_t position, MutableBytes to) const {
  const uint64_t end = position + to.size();
  const Bytes first = contiguous(position, end);
  copy_bytes(copy_bytes(to.data(), first), contiguous(position + first.size(), end));
}

RecordHeader ReplayRing::header_at(uint64_t position) const {
  RecordHeader header{};
  read(position, std::as_writable_bytes(std::span(&header, 1)));
  return header;
}

uint64_t ReplayRing::widen(uint32_t position) const {
  return head_ + static_cast<uint32_t>(position - head_);
}

bool ReplayRing::acknowledge(uint32_t position) {
  if (widen(position) > tail_) {
    return false;
  }
  release(widen(position));
  return true;
}

void ReplayRing::release(uint64_t position) {
  head_ = position;
  while (!bulks_.empty() && bulks_.front().record_end <= position) {
    pop_bulk().complete(UCS_OK);
  }
}

Completion& ReplayRing::pop_bulk() {
  const Bulk bulk = bulks_.front();
  bulks_.pop_front();
  bulk_bytes_ -= bulk.data.size();
  bulks_written_ -= bulks_written_ > 0 ? 1 : 0;
  return *bulk.done;
}

ucs_status_t ReplayRing::purge(uint64_t position, const PurgeCallback& report, uint64_t placed) {
  // Validate first: the records from the head must lead to the token, and on to the tail.
  bool on_boundary = position == tail_;
  uint64_t at = head_;
  while (at + sizeof(RecordHeader) <= tail_ && is_plausible(header_at(at))) {
    on_boundary = on_boundary || at == position;
    at += sizeof(RecordHeader) + header_at(at).size;
  }
  if (!on_boundary || at != tail_) {
    UCXFT_ERROR("bad token: position %" PRIu64 " ends no record between %" PRIu64 " and %" PRIu64,
                position, head_, tail_);
    return UCS_ERR_OUT_OF_RANGE;
  }

  const auto next_bulk = std::ranges::find(
      bulks_, position + sizeof(RecordHeader) + sizeof(BulkHeader), &Bulk::record_end);
  if (placed > 0 && (next_bulk == bulks_.end() || placed >= next_bulk->data.size())) {
    UCXFT_ERROR("bad token: it counts %" PRIu64 " bytes of bulk data that were not sent", placed);
    return UCS_ERR_OUT_OF_RANGE;
  }

  release(position);
  ucs_status_t first_error = UCS_OK;
  std::array<std::byte, kMaxFrame> frame;
  while (head_ < tail_) {
    const RecordHeader header = header_at(head_);
    ucs_status_t status = UCS_OK;
    if (header.kind == RecordHeader::Kind::kFrame) {
      const MutableBytes body(frame.data(), header.size);
      read(head_ + sizeof(header), body);
      status = report({Operation::Kind::kFrame, body});
    } else if (header.kind == RecordHeader::Kind::kBulk && !bulks_.empty()) {
      Completion& done = pop_bulk();
      status = report({.kind = Operation::Kind::kBulk,
                       .completion = &done,
                       .delivered = std::exchange(placed, 0)});
      if (status != UCS_OK) {
        done.complete(status);
      }
    }
    first_error = first_error == UCS_OK ? status : first_error;
    head_ += sizeof(header) + header.size;
  }
  return first_error;
}

Bytes ReplayRing::unwritten_loan() const {
  const Bulk* next = bulks_written_ < bulks_.size() ? &bulks_[bulks_written_] : nullptr;
  return next != nullptr && next->lent && next->record_end == written_
             ? next->data.subspan(bulk_part_written_)
             : Bytes{};
}

size_t ReplayRing::gather_unwritten(std::span<iovec> pieces, size_t most_bytes) const {
  size_t count = 0;
  uint64_t position = written_;
  size_t next_bulk = bulks_written_;
  while (count < pieces.size() && most_bytes > 0) {
    const bool has_bulk = next_bulk < bulks_.size();
    Bytes piece = contiguous(position, has_bulk ? bulks_[next_bulk].record_end : tail_);
    position += piece.size();
    if (piece.empty()) {
      if (!has_bulk || bulks_[next_bulk].lent) {
        break;
      }
      piece = bulks_[next_bulk].data.subspan(next_bulk == bulks_written_ ? bulk_part_written_ : 0);
      ++next_bulk;
    }
    piece = piece.first(std::min(piece.size(), most_bytes));
    most_bytes -= piece.size();
    pieces[count++] = {const_cast<std::byte*>(piece.data()), piece.size()};
  }
  return count;
}

void ReplayRing::mark_written(size_t bytes) {
  unwritten_ -= bytes;
  while (bulks_written_ < bulks_.size()) {
    const Bulk& bulk = bulks_[bulks_written_];
    const size_t of_records = std::min<size_t>(bytes, bulk.record_end - written_);
    written_ += of_records;
    bulk_part_written_ += bytes - of_records;
    if (bulk_part_written_ < bulk.data.size()) {
      return;
    }
    bytes = std::exchange(bulk_part_written_, 0) - bulk.data.size();
    ++bulks_written_;
  }
  written_ += bytes;
}

bool ReplayRing::was_written(uint32_t position) const {
  const uint64_t wide = widen(position);
  return wide <= written_ &&
         (bulks_written_ == bulks_.size() || wide < bulks_[bulks_written_].record_end);
}

}  // namespace ucxft
