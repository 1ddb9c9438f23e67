#include "sim/process.h"

#include "ucp/worker.h"

namespace ucxft::sim {
namespace {

Mark keeper_failover("the keeper carries out a failover for an owner who is away");

}  // namespace

void require_ok(ucs_status_t status, const char* call) {
  SIM_CHECK(status == UCS_OK, "%s: %s", call, ucs_status_string(status));
}

void Process::enter(const std::function<void()>& code) {
  Process* outer = std::exchange(running_, this);
  code();
  running_ = outer;
  wake();
}

void Process::start(const Settings& settings, bool streams) {
  enter([&] {
    ucp_config_t* config = nullptr;
    require_ok(ucp_config_read(nullptr, nullptr, &config), "ucp_config_read");
    for (const auto& [name, value] : settings) {
      require_ok(ucp_config_modify(config, name, value), name);
    }
    const ucp_params_t params{.field_mask = UCP_PARAM_FIELD_FEATURES,
                              .features = UCP_FEATURE_TAG | UCP_FEATURE_AM |
                                          (streams ? uint64_t{UCP_FEATURE_STREAM} : 0) |
                                          UCP_FEATURE_RMA | UCP_FEATURE_AMO32 | UCP_FEATURE_AMO64};
    require_ok(ucp_init(&params, config, &context), "ucp_init");
    ucp_config_release(config);
    const ucp_worker_params_t worker_params{};
    require_ok(ucp_worker_create(context, &worker_params, &worker), "ucp_worker_create");
    address = internals().address().pack();
  });
}

ucp_ep_h Process::connect(const Process& to) const {
  const ucp_ep_params_t params{
      .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
      .address = reinterpret_cast<const ucp_address_t*>(to.address.data())};
  ucp_ep_h endpoint = nullptr;
  require_ok(ucp_ep_create(worker, &params, &endpoint), "ucp_ep_create");
  return endpoint;
}

void Process::wake() {
  if (woken_ || in_turn_ || state_ >= State::kKilled) {
    return;
  }
  woken_ = true;
  const Duration delay = now() < away_until_ ? dice().spread(5us, 1ms) : dice().spread(1us, 20us);
  world().at(std::max(now() + delay, stopped_until_), [this] {
    woken_ = false;
    take_turn();
  });
}

void Process::leave_library_for(Duration time) {
  away_until_ = std::max(away_until_, now() + time);
  after(time, [this] { wake(); });
}

void Process::stop_for(Duration time) { stopped_until_ = std::max(stopped_until_, now() + time); }

void Process::kill() {
  state_ = State::kKilled;
  unplug();
}

void Process::take_turn() {
  if (state_ >= State::kKilled) {
    return;
  }
  if (stopped()) {
    wake();
    return;
  }
  Process* outer = std::exchange(running_, this);
  in_turn_ = true;
  const bool present = alive() && now() >= away_until_;
  bool busy = present && run_owner();
  if (!busy && state_ < State::kKilled) {
    // The keeper also says when the worker needs its next turn.
    const uint64_t failovers_before = failovers.count;
    keep();
    keeper_failover.count += present ? 0 : failovers.count - failovers_before;
    busy = alarm_ <= now() || (present && run_owner());
  }
  in_turn_ = false;
  running_ = outer;
  if (busy) {
    wake();
  }
}

bool Process::run_owner() {
  if (dice().percent(50)) {
    internals().remind_of_tick();
  }
  const unsigned events = ucp_worker_progress(worker);
  world().record(events);
  return application() || events > 0;
}

void Process::keep() {
  in_keeper_ = true;
  const Time deadline = internals().keep();
  in_keeper_ = false;
  if (std::exchange(alarm_, deadline) != deadline && deadline > now() && deadline != kNever) {
    world().at(deadline, [this, deadline] {
      if (alarm_ == deadline) {
        take_turn();
      }
    });
  }
}

void Process::sleep(Duration time) {
  // While this call waits for an event that blocks too, its turns keep the worker going.
  const bool in_turn = std::exchange(in_turn_, false);
  world().run_for(state_ == State::kKilled ? 10s : std::max<Duration>(10 * time, 10us));
  world().run_for(std::max(stopped_until_ - now(), Duration{}));
  in_turn_ = in_turn;
}

void Process::destroy_worker() {
  if (worker != nullptr) {
    state_ = std::max(state_, State::kLeaving);
    enter([&] { ucp_worker_destroy(worker); });
    state_ = State::kGone;
    worker = nullptr;
  }
}

void Process::clean_up() {
  destroy_worker();
  ucp_cleanup(std::exchange(context, nullptr));
}

}  // namespace ucxft::sim
