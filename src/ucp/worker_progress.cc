#include <poll.h>

#include <algorithm>

#include "common/log.h"
#include "ucp/connection.h"
#include "ucp/drill.h"
#include "ucp/worker.h"

namespace ucxft {
namespace {

// Progress aims to read the clock this often, by counting its calls.
constexpr Duration kClockPeriod = kTickPeriod / 8;
constexpr uint32_t kMostCallsPerClock = 256;

// An owner who computes between a few calls must read the clock at each, or the keeper would wake
// for nothing.
constexpr Duration kAbsence = kTickPeriod / 2;
constexpr uint64_t kLooksAfterAbsence = 1024;

// For control messages and events. It takes about a hundredth of a polling owner's time.
constexpr Duration kEpollPeriod = std::chrono::microseconds(20);

}  // namespace

void Worker::step_soon(Connection& connection) { urgent_.push_back(connection); }

void Worker::watch(Connection& connection) {
  if (connection.deadline() == kNever) {
    watched_.remove(connection);
  } else {
    watched_.push_back(connection);
  }
}

[[gnu::noinline]] unsigned Worker::catch_up() {
  unsigned events = 0;
  List<Peer, ForOwner> peers;
  peers.splice(for_owner_);
  while (Peer* peer = peers.pop_front()) {
    events += peer->catch_up();
  }
  return events;
}

unsigned Worker::progress() {
  driver_ = Driver::kOwner;
  if (!batching_.empty()) [[unlikely]] {
    close_batches();
  }
  posted_ = false;
  unsigned events = 0;
  if (!for_owner_.empty()) [[unlikely]] {
    events = catch_up();
  }
  events += poll_rails() + poller_.poll();
  if (--calls_until_clock_ == 0 || tick_due_.load(std::memory_order_relaxed)) [[unlikely]] {
    events += look_at_clock();
  }
  if (posted_ || needs_follow_up()) [[unlikely]] {
    events += finish_turn();
  }
  driver_ = Driver::kNobody;
  regions_.release();
  burst_.end();
  return events + call_user();
}

[[gnu::noinline]] unsigned Worker::finish_turn() {
  const unsigned moved = follow_up();
  // What we sent in reply must not make the application's next message part of a burst.
  return posted_ || moved > 0 ? moved + poll_until_sent() : 0;
}

// Polling sends what the lanes have gathered, and may bring frames that are answered in a batch.
unsigned Worker::poll_until_sent() {
  close_batches();
  const unsigned events = poll_rails();
  batching_.for_each([](Peer& peer) { peer.send_now(); });
  return events;
}

[[gnu::noinline]] void Worker::close_batches() {
  batching_.for_each([](Peer& peer) {
    peer.close_batch();
    List<Peer, Batching>::remove(peer);
  });
}

// An endpoint's failure is told after the messages that came before it.
unsigned Worker::call_user() {
  unsigned events = 0;
  if (active_messages_.has_messages()) {
    events += active_messages_.run_handlers();
  }
  if (requests_.has_finished()) {
    events += requests_.complete_finished();
  }
  if (endpoints_.has_failures() || !switchboard_.listeners.empty() || ledger_.has_news())
      [[unlikely]] {
    events += report_connections();
  }
  return events;
}

[[gnu::noinline]] unsigned Worker::report_connections() {
  unsigned events = ledger_.tell_user();
  events += endpoints_.has_failures() ? endpoints_.report_failures() : 0;
  for (; wireup::Listener* listener = switchboard_.listener_with_requests(); ++events) {
    listener->report_one();
  }
  return events;
}

bool Worker::has_work_for_owner() {
  return !for_owner_.empty() || active_messages_.has_messages() || requests_.has_finished() ||
         endpoints_.has_failures() || ledger_.has_news() ||
         switchboard_.listener_with_requests() != nullptr ||
         sending_.find([](const Peer& peer) { return peer.waits_for_owner(); }) != nullptr;
}

bool Worker::arm() {
  sleeper_signalled_ = false;
  const bool was_on_short_leash = on_short_leash_;
  const bool quiet = !keep_and_want_more();
  sleeper_signalled_ = false;
  // The owner is about to sleep, and only the keeper can watch its lanes meanwhile.
  on_short_leash_ = was_on_short_leash;
  note_gathering();
  return !wakeup_->take_signals() && quiet;
}

void Worker::relieve() {
  constexpr unsigned kCallsPerTurn = 256;
  if (++reliefs_ % kCallsPerTurn == 0) {
    keep();
  }
}

[[gnu::noinline]] void Worker::shorten_leash() {
  on_short_leash_ = true;
  handover_.watchdog().put_off(Clock::now() + Watchdog::kShortLeash);
}

[[gnu::noinline]] unsigned Worker::look_at_clock() {
  tick_due_.store(false, std::memory_order_relaxed);
  const Time now = Clock::now();
  const Duration gap = now - std::exchange(last_clock_, now);
  looks_since_absence_ = gap > kAbsence ? 0 : looks_since_absence_ + 1;
  const uint32_t calls = gap > kClockPeriod ? calls_per_clock_ / 4 : calls_per_clock_ + 1;
  calls_per_clock_ =
      std::clamp(calls, 1U, looks_since_absence_ < kLooksAfterAbsence ? 1U : kMostCallsPerClock);
  calls_until_clock_ = calls_per_clock_;
  const auto leash = [&] { return on_short_leash_ ? Watchdog::kShortLeash : Watchdog::kLongLeash; };
  if (handover_.watchdog().due() - now < leash() / 2) {
    on_short_leash_ = std::exchange(gathered_, false);
    handover_.watchdog().put_off(now + leash());
  }
  if (now < next_epoll_) {
    return 0;
  }
  next_epoll_ = now + kEpollPeriod;
  const unsigned events = poller_.poll_all();
  if (now >= next_tick_) {
    tick(now);
  }
  return events;
}

unsigned Worker::poll_rails() {
  unsigned events = 0;
  for (const auto& rail : rails_) {
    events += rail->poll();
  }
  return events;
}

bool Worker::needs_follow_up() const {
  return !sending_.empty() || exchanges_.unsettled() || !urgent_.empty() || control_.has_arrivals();
}

// What polling could only take note of.
unsigned Worker::follow_up() {
  if (control_.has_arrivals() || !urgent_.empty()) [[unlikely]] {
    const Time now = Clock::now();
    control_.deliver(now);
    while (Connection* connection = urgent_.pop_front()) {
      connection->step(now);
    }
  }
  if (exchanges_.unsettled()) {
    exchanges_.settle();
  }
  unsigned moved = 0;
  sending_.for_each([&](Peer& peer) { moved += peer.pump(driven_by_owner()); });
  return moved;
}

void Worker::tick(Time now) {
  next_tick_ = now + kTickPeriod;
  roll_call_.tick(now);
  rails_deadline_ = switchboard_.tick(now);
  for (const auto& rail : rails_) {
    if (!driven_by_owner()) {
      rail->expect_no_reply();
    }
    rails_deadline_ = std::min(rails_deadline_, rail->tick(now));
  }
  watched_.for_each([&](Connection& connection) {
    if (connection.deadline() <= now) {
      step_soon(connection);
    }
  });
  if (drills_ != drill::count()) [[unlikely]] {
    drills_ = drill::count();
    run_drill();
  }
}

void Worker::run_drill() {
  Connection* busiest = nullptr;
  for_each_peer([&](Peer& peer) {
    // Lanes within a host cross no cable.
    Connection* connection = peer.address().host != address_.host ? peer.connection() : nullptr;
    if (connection != nullptr &&
        (busiest == nullptr || connection->traffic() > busiest->traffic())) {
      busiest = connection;
    }
  });
  if (busiest != nullptr) {
    busiest->drill(std::nullopt);
  }
}

Time Worker::keep() {
  driver_ = Driver::kKeeper;
  close_batches();
  unsigned events = poll_rails() + poller_.poll_all();
  const Time now = Clock::now();
  const bool ticks = now >= next_tick_;
  if (ticks) {
    tick(now);
  }
  events += follow_up();
  events += poll_until_sent();
  driver_ = Driver::kNobody;
  regions_.release();
  burst_.end();
  on_short_leash_ = false;
  calls_until_clock_ = 1;
  if (wakeup_ && !sleeper_signalled_ && (events > 0 || has_work_for_owner())) {
    sleeper_signalled_ = true;
    wakeup_->signal();
  }
  // What has happened since the last tick may need the next.
  if (events > 0 || !ticks) {
    rails_deadline_ = now;
  }
  const bool armed = std::ranges::all_of(rails_, [](const auto& rail) { return rail->arm(); });
  const bool settled =
      events == 0 && urgent_.empty() && !control_.has_arrivals() && !exchanges_.unsettled();
  return armed && settled ? next_deadline() : now;
}

bool Worker::keep_and_want_more() {
  const Time next = keep();  // In one expression, the clock might be read first.
  return next <= Clock::now();
}

Time Worker::next_deadline() const {
  Time deadline = std::min(rails_deadline_, roll_call_.deadline());
  static_cast<void>(watched_.find([&](const Connection& connection) {
    deadline = std::min(deadline, connection.deadline());
    return deadline <= next_tick_;
  }));
  return std::max(deadline, next_tick_);
}

void Worker::keep_until(Time deadline, bool (*done)(const Peer& peer)) {
  for (;;) {
    const bool more_now = keep_and_want_more();
    if (Clock::now() >= deadline ||
        std::ranges::all_of(peers_, [&](const auto& entry) { return done(*entry.second); })) {
      return;
    }
    pollfd readable{fd(), POLLIN, 0};
    poll(&readable, 1, more_now ? 0 : 1);
  }
}

void Worker::leave() {
  // The user may have freed the buffers of operations that never completed.
  for_each_peer([](Peer& peer) { peer.cancel(std::nullopt, UCS_ERR_CANCELED); });
  keep_until(Clock::now() + context_.settings.linger,
             [](const Peer& peer) { return peer.is_self() || peer.idle(); });
  for_each_peer([](Peer& peer) {
    if (Connection* connection = peer.connection()) {
      if (!peer.idle()) {
        UCXFT_WARN(
            "leaving with data that %s has not acknowledged within UCX_FAILOVER_LINGER; "
            "lanes: %s",
            peer.address().name.c_str(), connection->describe().c_str());
        connection->fail_later(UCS_ERR_ENDPOINT_TIMEOUT, "it left with data undelivered");
      }
      connection->say_goodbye(Clock::now());
    }
  });
  keep_until(kNever, [](const Peer& peer) {
    return peer.connection() == nullptr || peer.gone().has_value();
  });
}

}  // namespace ucxft
