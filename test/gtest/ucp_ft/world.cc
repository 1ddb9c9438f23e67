#include "world.h"

#include <algorithm>

namespace ucxft::ft::test {
namespace {

uint64_t number_in(Bytes bytes) {
  uint64_t number = 0;
  EXPECT_TRUE(take(bytes, number));
  return number;
}

}  // namespace

FakeLane::FakeLane(Side& side, const Path& path, Generation generation)
    : Lane(ChannelTraits{}), side_(side), path_(path), generation_(generation) {
  EXPECT_TRUE(side.lanes.emplace(path.id, this).second) << "two generations at once";
}

FakeLane::~FakeLane() { side_.lanes.erase(path_.id); }

bool FakeLane::send(Bytes header, Bytes /*payload*/, bool /*more*/) {
  constexpr size_t kWindow = 16;
  if (state_ != State::kConnected || posted_.size() - acknowledged_ >= kWindow) {
    return false;
  }
  posted_.push_back(number_in(header));
  side_.deadline = {};
  return true;
}

LaneProgress FakeLane::progress() const {
  return {acknowledged_ < posted_.size(), posted_.size(), received_, acknowledged_, arrived_};
}

RxToken FakeLane::rx_token() const {
  EXPECT_EQ(state_, State::kInvalidated) << "a token read earlier is worthless";
  RxToken token{};
  copy_bytes(token.data(), bytes_of(side_.corrupts_tokens ? UINT64_MAX : received_));
  return token;
}

ucs_status_t FakeLane::purge(const RxToken& token, const PurgeCallback& report) {
  EXPECT_EQ(state_, State::kInvalidated);
  if (number_in(token) > posted_.size()) {
    return UCS_ERR_OUT_OF_RANGE;
  }
  ucs_status_t first = UCS_OK;
  for (size_t i = number_in(token); i < posted_.size(); ++i) {
    const ucs_status_t status = report({Operation::Kind::kFrame, bytes_of(posted_[i])});
    first = first == UCS_OK ? status : first;
  }
  return first;
}

void FakeLane::break_down() {
  if (state_ <= State::kConnected) {
    state_ = State::kBroken;
    cause_ = "reset";
  }
}

void FakeLane::advance() {
  const bool finishing = state_ == State::kInvalidating && side_.finishes_invalidation;
  for (; !unpolled_.empty() && (finishing || (side_.polls && open())); unpolled_.pop_front()) {
    EXPECT_EQ(unpolled_.front(), side_.delivered++) << "lost, repeated or out of order";
    ++received_;
  }
  if (finishing) {
    state_ = State::kInvalidated;
  }

  const auto found = side_.other().lanes.find(path_.id);
  FakeLane* far = found != side_.other().lanes.end() ? found->second : nullptr;
  if (!open() || far == nullptr || !far->open() || far->generation_ != generation_) {
    return;
  }
  const bool forward = side_.world.carries(side_, path_);
  const bool back = side_.world.carries(side_.other(), far->path_);
  if (forward && back) {
    state_ = State::kConnected;
  }
  for (int i = 0; i < 4 && forward && far->arrived_ < posted_.size(); ++i) {
    far->unpolled_.push_back(posted_[far->arrived_++]);
  }
  if (back) {
    acknowledged_ = far->arrived_;
  }
}

Side& Side::other() const { return index == 0 ? world.b : world.a; }

void Side::send_control(const Path& path, const ControlMessage& message) {
  const Sent sent{index, path.id, message};
  world.history.push_back(sent);
  if (world.carries(*this, path) && !world.drops(sent)) {
    other().mailbox.push_back(sent);
  }
}

std::unique_ptr<Lane> Side::create_lane(const Path& path, Generation generation) {
  return can_create ? std::make_unique<FakeLane>(*this, path, generation) : nullptr;
}

ucs_status_t Side::replay(const Path& /*path*/, const Operation& operation) {
  purged_.push_back(number_in(operation.data));
  ++replayed;
  return replay_status;
}

void Side::on_purge_end() {
  backlog.insert(backlog.begin(), purged_.begin(), purged_.end());
  purged_.clear();
}

void Side::on_failover(const FailoverReport& report) {
  causes.push_back(report.cause);
  last_pause = report.pause;
}

void Side::on_peer_gone(ucs_status_t status, const std::string& cause) {
  EXPECT_FALSE(gone) << "reported twice";
  EXPECT_TRUE(lanes.empty());
  gone = status;
  gone_cause = cause;
}

void Side::post(unsigned count) {
  while (count-- > 0) {
    backlog.push_back(posted++);
  }
}

void Side::break_lane(uint8_t rail) {
  if (const auto lane = lanes.find(lane_id(rail, rail)); lane != lanes.end()) {
    lane->second->break_down();
  }
}

LaneSlot::State Side::state(uint8_t rail) const {
  const auto routes = failover->routes();
  return (*std::ranges::find(routes, lane_id(rail, rail),
                             [](const auto& route) { return route->path().id; }))
      ->slot()
      .state();
}

int Side::ordered_rail() const {
  return failover->ordered() != nullptr ? failover->ordered()->path().local_rail : -1;
}

// It steps only when the real worker would, so a forgotten deadline shows as a hang.
void Side::advance() {
  if (stopped) {
    return;
  }
  for (const auto& [id, lane] : lanes) {
    lane->advance();
  }
  for (const Sent& sent : std::exchange(mailbox, {})) {
    failover->on_message(sent.path, sent.message, world.now);
    deadline = failover->step(world.now);
  }
  if (deadline <= world.now || failover->lane_changed()) {
    deadline = failover->step(world.now);
  }
  while (!backlog.empty() && failover->ordered() != nullptr &&
         failover->ordered()->slot().lane()->send(bytes_of(backlog.front()), {}, false)) {
    backlog.pop_front();
  }
}

World::World(const Options& options) : rails(options.rails) {
  for (Side* side : {&a, &b}) {
    std::vector<Path> paths;
    for (uint8_t i = 0; i < rails; ++i) {
      for (uint8_t j = 0; j < rails; ++j) {
        Path path{.id = side == &a ? lane_id(i, j) : lane_id(j, i),
                  .local_rail = i,
                  .remote_rail = j,
                  .reach = i == j ? Reach::kSameSubnet : Reach::kRouted,
                  .megabits = 100'000,
                  .local_domain = i,
                  .remote_domain = j};
        if (options.describe) {
          options.describe(path);
        }
        if (i == j || options.crossed_pairs) {
          paths.push_back(path);
        }
      }
    }
    side->failover =
        std::make_unique<Failover>(paths, side == &a, settings, *side, options.first_request, now);
  }
}

bool World::carries(const Side& from, const Path& path) const {
  return !from.output_lost[path.local_rail] && !from.carrier_lost[path.local_rail] &&
         !from.other().carrier_lost[path.remote_rail];
}

void World::advance() {
  now += kStep;
  a.advance();
  b.advance();
}

void World::run(Duration length) {
  EXPECT_FALSE(run_until([] { return false; }, length));
}

bool World::run_until(const std::function<bool()>& done, Duration limit) {
  for (const Time end = now + limit; !done() && now < end;) {
    advance();
  }
  return done();
}

bool World::drain(Duration limit) {
  return run_until([&] { return a.delivered == b.posted && b.delivered == a.posted; }, limit);
}

bool World::all_healthy() const {
  for (uint8_t rail = 0; rail < rails; ++rail) {
    if (a.state(rail) != LaneSlot::State::kHealthy || b.state(rail) != LaneSlot::State::kHealthy) {
      return false;
    }
  }
  return a.ordered_rail() >= 0 && b.ordered_rail() >= 0;
}

size_t World::count(int from, ControlMessage::Type type, uint8_t flags) const {
  return std::ranges::count_if(history, [&](const Sent& sent) {
    return sent.from == from && sent.message.type == type && (sent.message.flags & flags) == flags;
  });
}

}  // namespace ucxft::ft::test
