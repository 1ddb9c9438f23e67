#pragma once

#include <ucp/api/ucp.h>

#include "sim/calls.h"
#include "sim/network.h"

namespace ucxft {
class Worker;
}

namespace ucxft::sim {

using Settings = std::vector<std::pair<const char*, const char*>>;  // UCX_* without the prefix

// A host with one worker, which its owner drives, or else the keeper.
class Process final : public Host {
 public:
  using Host::Host;
  Process(const Process&) = delete;

  // The one whose code is running.
  static Process& running() { return *running_; }

  // After its ports are added.
  void start(const Settings& settings, bool streams = true);

  void wake() override;
  [[nodiscard]] bool stopped() const override { return now() < stopped_until_; }
  void leave_library_for(Duration time);
  void stop_for(Duration time);
  void kill();

  // Destroys the worker. It blocks, while the rest of the world goes on.
  void destroy_worker();
  void clean_up();

  // In place of a system call that blocks.
  void sleep(Duration time);

  [[nodiscard]] bool alive() const { return state_ == State::kRunning; }
  [[nodiscard]] bool in_keeper() const { return in_keeper_; }
  [[nodiscard]] Worker& internals() const { return *reinterpret_cast<Worker*>(worker); }

  [[nodiscard]] ucp_ep_h connect(const Process& to) const;

  // Runs `code` as this process's owner.
  void enter(const std::function<void()>& code);

  // Called after each progress of the owner. It returns whether it did anything.
  std::function<bool()> application = [] { return false; };

  ucp_context_h context = nullptr;
  ucp_worker_h worker = nullptr;
  std::vector<std::byte> address;
  Calls calls;

 private:
  enum class State { kRunning, kLeaving, kKilled, kGone };

  void take_turn();
  bool run_owner();
  void keep();

  static inline Process* running_ = nullptr;

  State state_ = State::kRunning;
  bool in_keeper_ = false;
  bool in_turn_ = false;
  bool woken_ = false;
  Time alarm_ = kNever;
  Time away_until_;
  Time stopped_until_;
};

void require_ok(ucs_status_t status, const char* call);

}  // namespace ucxft::sim
