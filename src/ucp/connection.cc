// connection_log.cc has what a connection tells the user.

#include "ucp/connection.h"

#include "common/error.h"
#include "common/log.h"
#include "ucp/worker.h"

namespace ucxft {
namespace {

// A peer that dies while we only wait for its answer would otherwise leave no lane busy.
constexpr Duration kKeepAlivePeriod = std::chrono::milliseconds(500);

uint64_t digest(const RailAddress& address) {
  return std::hash<std::string_view>{}(
      {reinterpret_cast<const char*>(address.data()), address.size()});
}

}  // namespace

std::vector<ft::Path> possible_paths(const Worker& worker, const Address& peer) {
  const Address& own = worker.address();
  std::vector<ft::Path> paths;
  for (size_t i = 0; i < own.rails.size(); ++i) {
    for (size_t j = 0; j < peer.rails.size(); ++j) {
      const RailEntry& local = own.rails[i];
      const RailEntry& remote = peer.rails[j];
      const Reach reach = local.kind == remote.kind
                              ? worker.rail(i).reach(remote.address, own.host == peer.host)
                              : Reach::kNone;
      if (reach != Reach::kNone) {
        paths.push_back({.id = own.worker < peer.worker ? ft::lane_id(i, j) : ft::lane_id(j, i),
                         .local_rail = static_cast<uint8_t>(i),
                         .remote_rail = static_cast<uint8_t>(j),
                         .kind = local.kind,
                         .reach = reach,
                         .megabits = std::min(local.megabits, remote.megabits),
                         .far = local.far != 0 || remote.far != 0,
                         .duty = std::max(local.duty, remote.duty),
                         .local_domain = local.failure_domain,
                         .remote_domain = remote.failure_domain,
                         .ends = digest(local.address) + digest(remote.address)});
      }
    }
  }
  // Shared memory cannot fail, so it needs no spare.
  if (std::ranges::count(paths, RailKind::kShm, &ft::Path::kind) > 0) {
    std::erase_if(paths, [](const ft::Path& path) { return path.kind != RailKind::kShm; });
  }
  return paths;
}

std::vector<ft::Path> straight_paths(const Peer& peer) {
  std::vector<ft::Path> paths =
      peer.is_self() ? std::vector<ft::Path>() : possible_paths(peer.worker(), peer.address());
  choose_straight_paths(paths);
  std::erase_if(paths, [](const ft::Path& path) { return !path.straight; });
  std::ranges::stable_sort(paths, {}, &ft::Path::kind);
  return paths;
}

Connection::Connection(Peer& peer)
    : peer_(peer),
      worker_(peer.worker()),
      own_revision_(worker_.address().revision),
      peer_revision_(peer.address().revision),
      failover_(possible_paths(worker_, peer.address()), leader(), worker_.context().settings,
                *this, ft::RequestId(), Clock::now()) {
  worker_.step_soon(*this);
}

bool Connection::leader() const { return worker_.address().worker < peer_.address().worker; }

bool Connection::peer_knows_our_address() const {
  return announced_revision_ >= worker_.address().revision;
}

bool Connection::uses_tokens(const ft::Path& path) const {
  return worker_.address().rails[path.local_rail].tokens != 0 &&
         peer_.address().rails[path.remote_rail].tokens != 0;
}

template <typename Call>
void Connection::drive(Time now, Call call) {
  // The failover layer may destroy any lane. What is sent meanwhile joins the backlog.
  peer_.set_lanes({}, {});
  if (failure_) {
    failover_.fail(failure_->status, failure_->cause);
  }
  follow_addresses(now);
  call();
  const bool had_outage = failover_.local_outage();
  deadline_ = failover_.step(now);
  if (failover_.local_outage() && !had_outage) {
    worker_.roll_call().on_trouble(peer_);
  }
  worker_.regions().release();
  publish_lanes();
  deadline_ = std::min(deadline_, keep_alive(now));
  worker_.watch(*this);
}

void Connection::follow_addresses(Time now) {
  if (own_revision_ != worker_.address().revision || peer_revision_ != peer_.address().revision) {
    own_revision_ = worker_.address().revision;
    peer_revision_ = peer_.address().revision;
    failover_.set_paths(possible_paths(worker_, peer_.address()), now);
    worker_.roll_call().on_trouble(peer_);
  }
  failover_.set_announcing(!peer_knows_our_address(), now);
}

void Connection::publish_lanes() {
  const auto in_use = [](const ft::Route* route) {
    return route != nullptr ? LaneInUse{route->slot().lane(), route->path().local_rail,
                                        route->path().remote_rail}
                            : LaneInUse{};
  };
  bulk_.clear();
  std::ranges::transform(failover_.bulk(), std::back_inserter(bulk_), in_use);
  peer_.set_lanes(in_use(failover_.ordered()), bulk_);
}

Time Connection::keep_alive(Time now) {
  if (!peer_.has_unfinished_work() || peer_.gone()) {
    next_keep_alive_ = kNever;
  } else if (next_keep_alive_ == kNever) {
    next_keep_alive_ = now + kKeepAlivePeriod;
  } else if (now >= next_keep_alive_) {
    next_keep_alive_ = now + kKeepAlivePeriod;
    if (peer_.delivered()) {
      peer_.send(bytes_of(FrameType::kKeepAlive));
      return now;
    }
  }
  return next_keep_alive_;
}

void Connection::step(Time now) {
  drive(now, [&] {
    if (std::exchange(owes_pings_, false)) {
      failover_.ping_all(now);
    }
  });
}

void Connection::ping_soon() {
  owes_pings_ = true;
  worker_.step_soon(*this);
}

void Connection::on_message(ft::LaneId path, const ft::ControlMessage& message,
                            uint32_t knows_revision, Time now) {
  announced_revision_ = std::max(announced_revision_, knows_revision);
  drive(now, [&] { failover_.on_message(path, message, now); });
}

void Connection::on_refused(ft::LaneId path, Time now) {
  drive(now, [&] { failover_.on_refused(path, now); });
}

void Connection::on_proven_refusal(Time now) {
  // A firewall can refuse too, so the lanes have the last word. An idle one has to be tried.
  if (failover_.ordered() != nullptr && peer_.delivered()) {
    peer_.send(bytes_of(FrameType::kKeepAlive));
  }
  drive(now, [&] { failover_.on_proven_refusal(now); });
}

void Connection::say_goodbye(Time now) {
  drive(now, [&] { failover_.say_goodbye(now); });
}

void Connection::break_busy_lanes() {
  const Time now = Clock::now();
  drive(now, [&] {
    for (const auto& route : failover_.routes()) {
      // Nothing shows whether the peer's card is reading.
      if (route->path().kind == RailKind::kRdma ||
          (route->healthy() && route->slot().lane()->progress().busy)) {
        failover_.break_lane(route->path().id, kCancelled, now);
      }
    }
  });
}

bool Connection::drill(std::optional<size_t> rail) {
  const Time now = Clock::now();
  const ft::Route* ordered = failover_.ordered();
  bool found = false;
  drive(now, [&] {
    for (const auto& route : failover_.routes()) {
      if (route->healthy() && (rail ? route->path().local_rail == rail : route.get() == ordered)) {
        failover_.break_lane(route->path().id, "drill", now);
        found = true;
      }
    }
  });
  return found;
}

uint64_t Connection::traffic() const {
  const ft::Route* route = failover_.ordered();
  return route != nullptr ? route->slot().lane()->progress().sent : 0;
}

void Connection::on_lane_event() {
  deadline_ = {};
  worker_.watch(*this);
  if (failover_.lane_changed()) {
    worker_.step_soon(*this);
  }
}

void Connection::fail_later(ucs_status_t status, const std::string& cause) {
  failure_ = {status, cause};
  worker_.step_soon(*this);
}

void Connection::send_control(const ft::Path& path, const ft::ControlMessage& message) {
  worker_.control().send(peer_.address(), path, message);
}

bool Connection::rail_is_up(const ft::Path& path) const {
  return worker_.rail(path.local_rail).up();
}

std::unique_ptr<Lane> Connection::create_lane(const ft::Path& path, Generation generation) {
  peer_.order().card_lanes.sent += path.kind == RailKind::kRdma ? 1 : 0;
  try {
    worker_.roll_call().on_lane(peer_, path);
    return worker_.rail(path.local_rail)
        .create_lane({.remote_rail = peer_.address().rails[path.remote_rail].address,
                      .id = path.id,
                      .generation = generation,
                      .leader = leader(),
                      .tokens = uses_tokens(path),
                      .local_secret = worker_.address().secret,
                      .remote_secret = peer_.address().secret,
                      .striped = failover_.routes().size() > 1},
                     peer_);
  } catch (const std::exception& error) {
    if (!std::exchange(warned_of_creation_, true)) {
      UCXFT_WARN("cannot make a lane to %s on %s: %s", peer_.address().name.c_str(),
                 rail_name(path), error.what());
    }
    return nullptr;
  }
}

ucs_status_t Connection::replay(const ft::Path& path, const Operation& operation) {
  if (operation.completion != nullptr) {
    operation.completion->reissue(operation.delivered);
    return UCS_OK;
  }
  try {
    if (operation.kind == Operation::Kind::kFrame) {
      purged_.push(operation.data);
      return UCS_OK;
    }
    // The card's key is all that is left of a copied put. Later puts by a card must not overtake
    // it.
    purged_.push(bytes_of(CardPutHeader{.key = {path.remote_rail, operation.remote.key},
                                        .address = operation.remote.address}),
                 operation.data);
    peer_.order().messages.fenced = ++peer_.order().messages.sent;
    return UCS_OK;
  } catch (const std::bad_alloc&) {
    return UCS_ERR_NO_MEMORY;
  }
}

void Connection::on_purge_end() { peer_.replay_first(std::exchange(purged_, {})); }

}  // namespace ucxft
