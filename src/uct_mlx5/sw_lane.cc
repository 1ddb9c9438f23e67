#include "uct_mlx5/sw_lane.h"

#include <algorithm>
#include <bit>
#include <cinttypes>
#include <utility>

#include "common/log.h"

namespace ucxft::mlx5 {
namespace {

using Kind = ucxft::Operation::Kind;

constexpr uint64_t kCountTokenKind = 0x31'746e'756f'63;  // "count1"

struct CountToken {
  uint64_t kind = kCountTokenKind;
  uint64_t messages = 0;
  std::array<uint64_t, 2> reserved{};
};

}  // namespace

bool SwLane::send(Bytes header, Bytes payload, bool more) {
  if (!ring_.has_room() || !post_frame(header, payload, more)) {
    return false;
  }
  ring_.push_frame(0, header, payload);
  end_of(credits().sent()) = ring_.tail();
  return true;
}

bool SwLane::send_bulk(const BulkHeader& header, const std::byte* data,
                       const Registration* registration, Completion& done) {
  // The ring completes it, not the slot.
  const Slot::Use use{Kind::kBulk, Bytes(data, header.length), nullptr, ring_.tail()};
  if (!ring_.has_room() || ring_.bulk_bytes() >= Sender::kWindow ||
      !post_bulk(header, registration, use)) {
    return false;
  }
  ring_.push_bulk(0, header, data, done);
  end_of(credits().sent()) = ring_.tail();
  return true;
}

bool SwLane::get(MutableBytes to, const Registration& registration, RemoteMemory from,
                 Completion& done) {
  return post_rdma(registration, from, {Kind::kGet, to, &done, ring_.tail()});
}

bool SwLane::on_acknowledged() {
  uint64_t position = end_of(credits().returned());
  // Bulk data also waits for the card, which reads it again if its own acknowledgement was lost.
  if (ring_.bulk_bytes() > 0) {
    const Slot* unfinished =
        sender().slots().find([](const Slot& slot) { return slot.use.kind == Kind::kBulk; });
    position = unfinished != nullptr ? std::min(position, unfinished->use.ring_position) : position;
  }
  if (position > ring_.head()) {
    static_cast<void>(ring_.acknowledge(position));  // It is one of the ring's own positions.
  }
  return ring_.busy();
}

ucxft::RxToken SwLane::rx_token() const {
  return std::bit_cast<ucxft::RxToken>(CountToken{.messages = credits().consumed()});
}

ucs_status_t SwLane::purge_held(const ucxft::RxToken& token, const ucxft::PurgeCallback& report) {
  const auto count = std::bit_cast<CountToken>(token);
  if (count.kind != kCountTokenKind || count.messages < credits().returned() ||
      count.messages > credits().sent()) {
    UCXFT_ERROR("bad token: it is not a count of messages from %" PRIu64 " to %" PRIu64,
                credits().returned(), credits().sent());
    return UCS_ERR_INVALID_PARAM;
  }
  ucs_status_t first_error = UCS_OK;
  // The ring's own result would count an operation's own fault as a failure of the purge.
  static_cast<void>(ring_.purge(
      std::max(end_of(count.messages), ring_.head()), [&](const ucxft::Operation& operation) {
        report_gets_until(ring_.head(), report, first_error);
        return hand_over(operation, own_fault_at(ring_.head()), report, first_error);
      }));
  report_gets_until(ring_.tail(), report, first_error);
  sender().release_all(UCS_OK);
  return first_error;
}

void SwLane::report_gets_until(uint64_t position, const ucxft::PurgeCallback& report,
                               ucs_status_t& first_error) {
  sender().slots().for_each([&](Slot& slot) {
    if (slot.use.done == nullptr || slot.use.ring_position > position) {
      return;
    }
    Completion* done = std::exchange(slot.use.done, nullptr);
    const ucs_status_t status =
        hand_over({.kind = Kind::kGet, .completion = done}, slot.own_fault, report, first_error);
    if (status != UCS_OK) {
      done->complete(status);
    }
  });
}

ucs_status_t SwLane::own_fault_at(uint64_t position) {
  const Slot* bulk = sender().slots().find([position](const Slot& slot) {
    return slot.use.kind == Kind::kBulk && slot.use.ring_position == position;
  });
  return bulk != nullptr ? bulk->own_fault : UCS_OK;
}

}  // namespace ucxft::mlx5
