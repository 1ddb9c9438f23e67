// Sending to a peer. peer_receive.cc has the other direction.

#include "ucp/peer.h"

#include <algorithm>

#include "ucp/connection.h"
#include "ucp/self_channel.h"
#include "ucp/worker.h"

namespace ucxft {
namespace {

// Until a lane says better.
constexpr size_t kFirstEagerLimit = size_t{32} << 10;

// Eager data takes the ordered lane alone. Where the wires are the limit, offers let all lanes
// help.
constexpr size_t kSaturatedEagerLimit = (size_t{16} << 10) - 1;

unsigned run_in_turn(List<Exchange, Runnable>& queue) {
  unsigned finished = 0;
  // An exchange may destroy itself in its last turn.
  while (Exchange* exchange = queue.pop_front()) {
    if (!exchange->run()) {
      queue.push_front(*exchange);
      break;
    }
    ++finished;
  }
  return finished;
}

}  // namespace

Peer::Peer(Worker& worker, Address address) : worker_(worker), address_(std::move(address)) {
  set_eager_limit(kFirstEagerLimit);
}

Peer::Peer(Worker& worker) : Peer(worker, {.name = "a server"}) { open_ = false; }

Peer::~Peer() {
  waiting_.for_each([](Request& request) { request.start = nullptr; });
  if (in_use_) {
    worker_.active_messages().forget(*this);
  }
}

bool Peer::is_self() const { return address_.worker == worker_.address().worker; }

void Peer::update_address(const Address& news) {
  address_.update(news);
  if (connection_) {
    worker_.step_soon(*connection_);
  }
}

void Peer::connect() {
  in_use();
  if (loop_ || connection_ || !open_) {
    return;
  }
  if (is_self()) {
    loop_ = std::make_unique<SelfChannel>(*this);
    set_lanes({loop_.get()}, {});
  } else {
    connection_ = std::make_unique<Connection>(*this);
  }
}

void Peer::wants_pump() {
  connect();
  worker_.pump_later(*this);
  worker_.note_unflushed(*this);
  if (!worker_.polling()) {
    worker_.note_gathering();
  }
}

[[gnu::always_inline]] inline void Peer::post(Bytes header, Bytes payload, bool more) {
  ++frames_posted_;
  if (!lane_is_next() || !ordered_.channel->send(header, payload, more)) [[unlikely]] {
    queue(header, payload);
  }
}

[[gnu::noinline, gnu::flatten]] void Peer::send(Bytes header, Bytes payload, bool more) {
  if (batch_.is_open()) [[unlikely]] {
    if (!more && batch_.add(header, payload)) {
      return;
    }
    post_batch(false);
  }
  const size_t size = header.size() + payload.size();
  post(header, payload, more);
  if (!more) {
    note_posted(size <= Batch::kLongestFrame);
  }
}

void Peer::note_posted(bool may_batch) {
  worker_.note_unflushed(*this);
  Burst& burst = worker_.burst();
  if (std::exchange(last_burst_, burst.id()) == burst.id()) [[unlikely]] {
    continue_burst(may_batch);
    return;
  }
  frames_in_burst_ = 1;
  if (lone_frames_ == 1) {
    burst.note_lone_frame();
  }
}

[[gnu::noinline]] void Peer::continue_burst(bool may_batch) {
  const bool has_had_its_lone_frames = frames_in_burst_++ >= lone_frames_;
  // What polling sends in reply leaves before that progress ends.
  if (!worker_.polling()) {
    if (has_had_its_lone_frames && worker_.burst().is_dense()) {
      worker_.note_gathering();
    } else {
      send_now();
      if (frames_in_burst_ >= lone_frames_) {
        worker_.burst().note_lone_frame();
      }
      return;
    }
  }
  if (may_batch && has_had_its_lone_frames && lone_frames_ != 0) {
    worker_.note_batch(*this);
    batch_.open(in_use_->batch_memory);
  }
}

// It stays open if there is no memory to queue it, as its sends have been reported complete.
[[gnu::noinline]] void Peer::post_batch(bool more) {
  if (const Bytes frame = batch_.frame(); frame.size() > sizeof(FrameType)) {
    post(frame, {}, more);
  }
  batch_.close();
}

// With `more` the lane starts no burst, which would hold up the next lone frame.
void Peer::send_now() {
  if (batch_.is_open()) {
    post_batch(true);
  }
  if (ordered_.channel != nullptr) {
    ordered_.channel->send_gathered();
  }
}

[[gnu::noinline]] void Peer::queue(Bytes header, Bytes payload) {
  if (!gone_) {
    backlog_.push(header, payload);
    wants_pump();
  }
}

[[gnu::noinline]] void Peer::send_receipt(ExchangeId exchange, ucs_status_t status) {
  send_short(bytes_of(ExchangeHeader{FrameType::kReceipt, exchange, status}));
}

void Peer::enqueue(Request& request, Request::Start start) {
  request.start = std::move(start);
  waiting_.push_back(request);
  gone_ ? worker_.catch_up_later(*this) : wants_pump();
}

void Peer::take_over(Peer& stand_in) {
  while (Request* request = stand_in.waiting_.pop_front()) {
    enqueue(*request, std::exchange(request->start, nullptr));
  }
  if (gone_) {
    worker_.catch_up_later(*this);
  }
}

void Peer::park(Request& request, Request::Start start) {
  request.start = std::move(start);
  in_use().parked.push_front(request);
  worker_.note_unflushed(*this);
  if (connection_) {
    worker_.step_soon(*connection_);  // No lane may be busy, and the peer must still be watched.
  }
}

void Peer::resume_parked() {
  while (Request* request = in_use_ ? in_use_->parked.pop_front() : nullptr) {
    waiting_.push_front(*request);
    gone_ ? worker_.catch_up_later(*this) : wants_pump();
  }
}

bool Peer::has_parked(uint64_t endpoint) const {
  return in_use_ && in_use_->parked.find([&](const Request& request) {
    return endpoint == 0 || request.endpoint == endpoint;
  }) != nullptr;
}

void Peer::schedule_bulk(Exchange& exchange) {
  wants_pump();
  in_use_->bulk_queue.push_back(exchange);
}

void Peer::schedule_bulk_first(Exchange& exchange) {
  wants_pump();
  in_use_->bulk_queue.push_front(exchange);
}

void Peer::schedule_stream(Exchange& exchange) {
  wants_pump();
  in_use_->streams.push_back(exchange);
}

unsigned Peer::drain_backlog() {
  unsigned sent = 0;
  for (; !backlog_.empty() && ordered_.channel != nullptr &&
         ordered_.channel->send(backlog_.front(), {}, true);
       ++sent) {
    backlog_.pop();
  }
  return sent;
}

unsigned Peer::pump(bool by_owner) {
  unsigned moved = drain_backlog();
  // Starting a request may pack a datatype, which is the user's code.
  for (; !waiting_.empty() && lane_is_next() && (by_owner || waiting_.front()->buffer.contiguous());
       ++moved) {
    Request& request = *waiting_.pop_front();
    Request::Start start = std::exchange(request.start, nullptr);
    if (!start(request, *this)) {
      request.start = std::move(start);
      waiting_.push_front(request);
      break;
    }
  }
  moved += run_in_turn(in_use_->bulk_queue);
  if (by_owner) {
    moved += run_in_turn(in_use_->streams);
  }
  // With no lane it waits for set_lanes, or each progress would visit every peer that fails over.
  if (!has_queued_work() || (connection_ && in_use_->bulk.empty() && ordered_.channel == nullptr)) {
    List<Peer, Sending>::remove(*this);
  }
  return moved;
}

bool Peer::has_queued_work() const {
  return !backlog_.empty() || !waiting_.empty() || !in_use_->bulk_queue.empty() ||
         !in_use_->streams.empty();
}

bool Peer::waits_for_owner() const {
  const Request* next = waiting_.front();
  return lane_is_next() && ((!in_use_->streams.empty() && takes(kMaxPiece)) ||
                            (next != nullptr && !next->buffer.contiguous() &&
                             takes(std::max(next->buffer.length(), kMaxPiece))));
}

bool Peer::delivered() const {
  return open_ && !batch_.is_open() && backlog_.empty() && (!connection_ || connection_->idle());
}

bool Peer::has_unfinished_work() const {
  return batch_.is_open() || !backlog_.empty() || !waiting_.empty() || has_parked(0) ||
         !exchanges_.empty();
}

std::string Peer::describe_work() {
  size_t operations = 0;
  size_t flushes = 0;
  const auto count = [&](const Request* request) {
    if (request != nullptr && !request->internal) {
      ++(request->is_flush ? flushes : operations);
    }
  };
  waiting_.for_each([&](const Request& request) { count(&request); });
  exchanges_.for_each([&](const Exchange& exchange) { count(exchange.request()); });
  return "operations: " + std::to_string(operations) +
         ", flushes or closes: " + std::to_string(flushes) +
         (delivered() ? "" : ", data to be acknowledged");
}

void Peer::set_lanes(LaneInUse ordered, std::span<const LaneInUse> bulk) {
  ordered_ = ordered;
  in_use_->bulk.assign(bulk.begin(), bulk.end());
  in_use_->saturated = bulk.size() > 1 && std::ranges::any_of(bulk, [](const LaneInUse& lane) {
                         return lane.channel->saturated();
                       });
  if (ordered.channel != nullptr) {
    backlog_limit_ = kBacklogLimit;
    lone_frames_ = ordered.channel->traits().lone_frames;
    const size_t limit = ordered.channel->traits().eager_limit;
    set_eager_limit(saturated() ? std::min(limit, kSaturatedEagerLimit) : limit);
  }
  if (has_queued_work()) {
    worker_.pump_later(*this);
  }
}

const LaneInUse& Peer::next_bulk_lane() {
  // So that lanes of unlike speeds finish together.
  if (saturated()) {
    return *std::ranges::min_element(
        in_use_->bulk, {}, [](const LaneInUse& lane) { return lane.channel->bulk_seconds(); });
  }
  return in_use_->bulk[in_use_->next_bulk++ % in_use_->bulk.size()];
}

std::optional<size_t> Peer::rndv_threshold() const {
  const Settings& settings = worker_.context().settings;
  return address_.host == worker_.address().host ? settings.rndv_within_host
                                                 : settings.rndv_between_hosts;
}

void Peer::set_eager_limit(size_t limit) {
  eager_limit_ = limit;
  rendezvous_from_ = std::min(rndv_threshold().value_or(limit + 1), kMaxEager);
}

void Peer::replay_first(FrameQueue frames) {
  backlog_.prepend(std::move(frames));
  wants_pump();
}

void Peer::drop(Request& waiting, ucs_status_t status) {
  waiting.unlink();
  waiting.start = nullptr;
  worker_.requests().finish(waiting, status);
}

void Peer::cancel_unanswered(uint64_t endpoint, ucs_status_t status) {
  resume_parked();
  const auto chosen = [&](const Request* request) {
    return request != nullptr && request->endpoint == endpoint && !request->is_flush;
  };
  waiting_.for_each([&](Request& request) {
    if (chosen(&request)) {
      drop(request, status);
    }
  });
  abandon_exchanges(status, [&](const Exchange& exchange) {
    return chosen(exchange.request()) && !exchange.in_flight();
  });
}

void Peer::cancel(std::optional<uint64_t> endpoint, ucs_status_t status) {
  resume_parked();
  const auto chosen = [&](const Request* request) {
    return request != nullptr && request->endpoint == endpoint.value_or(request->endpoint);
  };
  waiting_.for_each([&](Request& request) {
    if (chosen(&request) && !request.internal) {
      drop(request, status);
    }
  });
  abandon_exchanges(status, [&](const Exchange& exchange) { return chosen(exchange.request()); });
}

void Peer::abandon_exchanges(ucs_status_t status,
                             const std::function<bool(const Exchange&)>& chosen) {
  bool lanes_hold_buffers = false;
  exchanges_.for_each([&](Exchange& exchange) {
    if (chosen(exchange)) {
      lanes_hold_buffers = lanes_hold_buffers || exchange.exposes_buffer();
      exchange.abandon(status);
    }
  });
  if (lanes_hold_buffers && connection_) {
    connection_->break_busy_lanes();
  }
}

void Peer::on_gone(ucs_status_t status) {
  gone_ = status;
  open_ = false;
  close_batch();
  backlog_ = {};
  resume_parked();
  worker_.catch_up_later(*this);
}

}  // namespace ucxft
