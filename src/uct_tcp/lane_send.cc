#include "common/error.h"
#include "uct_tcp/lane.h"

namespace ucxft::tcp {
namespace {

// Enough bulk data to keep a fast rail busy while the acknowledgements return.
constexpr size_t kBulkWindow = size_t{4} << 20;

// A lane that has been quiet this long gives its buffers back.
constexpr Duration kIdleAfter = std::chrono::milliseconds(200);

}  // namespace

void Lane::note_posting() {
  if (!ring_.busy()) {
    owner_.on_lane_event();
  }
  idle_at_ = kNever;
  group_.bursting.push_back(*this);
  group_.ticking.push_back(*this);
}

uint32_t Lane::take_acknowledgement() {
  owed_ = Owed::kNothing;
  received_acknowledged_ = received_;
  return static_cast<uint32_t>(received_);
}

bool Lane::send(Bytes header, Bytes payload, bool more) {
  if (state_ != State::kConnected || !ring_.has_room()) [[unlikely]] {
    return false;
  }
  note_posting();
  ring_.push_frame(take_acknowledgement(), header, payload);
  frames_end_ = ring_.tail();
  if (blocked_) {
    return true;
  }
  if (!in_burst_ && !more && !answering_) {
    in_burst_ = true;
    write();
  } else if (ring_.unwritten() >= kLongestWrite) {
    write(ring_.unwritten() % kGatherUnit);
  }
  return true;
}

void Lane::send_gathered() {
  if (!blocked_) {
    write();
  }
}

bool Lane::send_bulk(const BulkHeader& header, const std::byte* data,
                     const Registration* /*registration*/, Completion& done) {
  return post_bulk(header, data, done, false);
}

bool Lane::lend_bulk(const BulkHeader& header, const std::byte* data, Completion& done) {
  return post_bulk(header, data, done, true);
}

bool Lane::post_bulk(const BulkHeader& header, const std::byte* data, Completion& done, bool lent) {
  if (state_ != State::kConnected || blocked_ || ring_.bulk_bytes() >= kBulkWindow) {
    return false;
  }
  note_posting();
  ring_.push_bulk(take_acknowledgement(), header, data, done, lent);
  load_.on_bulk_posted(header.length);
  write();
  return true;
}

void Lane::acknowledge_now() {
  ring_.push_ack(take_acknowledgement());
  send_gathered();
}

void Lane::end_burst() {
  in_burst_ = false;
  write();
}

Time Lane::tick(Time now) {
  const bool was_saturated = load_.saturated();
  load_.tick(now, ring_.bulk_bytes(), blocked_);
  if (was_saturated && !load_.saturated()) {
    owner_.on_lane_event();
  }
  idle_at_ = std::min(idle_at_, now + kIdleAfter);
  // A reply within a tick carries the acknowledgement for nothing.
  if (owed_ == Owed::kSoon) {
    owed_ = Owed::kAtNextTick;
    return now;
  }
  if (owed_ != Owed::kNothing) {
    acknowledge_now();
  }
  if (now < idle_at_) {
    return idle_at_;
  }
  ring_.shrink();
  partial_.shrink_to_fit();
  List<Lane, Ticking>::remove(*this);
  return kNever;
}

void Lane::write(size_t leave) {
  while (state_ == State::kConnected && ring_.unwritten() > leave) {
    const Bytes loan = ring_.unwritten_loan();
    const ssize_t written = loan.empty()
                                ? write_copy(std::min(kLongestWrite, ring_.unwritten() - leave))
                                : group_.lender.lend(socket_.get(), loan);
    if (written < 0) {
      would_block(errno) ? watch_writable(true) : break_with(errno_text());
      return;
    }
    ring_.mark_written(written);
    group_.traffic.sent += written;
  }
  watch_writable(false);
}

ssize_t Lane::write_copy(size_t most_bytes) {
  std::array<iovec, 32> pieces;
  const msghdr message{nullptr, 0, pieces.data(), ring_.gather_unwritten(pieces, most_bytes)};
  if (message.msg_iovlen > 1) {
    return sendmsg(socket_.get(), &message, MSG_NOSIGNAL);
  }
  const int more = pieces[0].iov_len < most_bytes ? MSG_MORE : 0;
  return ::send(socket_.get(), pieces[0].iov_base, pieces[0].iov_len, MSG_NOSIGNAL | more);
}

void Lane::watch_writable(bool wanted) {
  if (blocked_ != wanted && socket_) {
    blocked_ = wanted;
    if (wanted && spec_.striped && !load_.saturated()) {
      load_.on_full_socket();
      owner_.on_lane_event();
    }
    group_.poller.modify(socket_.get(), *this, wanted ? EPOLLIN | EPOLLOUT : EPOLLIN);
  }
}

}  // namespace ucxft::tcp
