#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/poller.h"
#include "ucp/address.h"
#include "ucp/budget.h"
#include "ucp/context.h"
#include "ucp/control_plane.h"
#include "ucp/endpoint.h"
#include "ucp/exchange.h"
#include "ucp/handover.h"
#include "ucp/peer.h"
#include "ucp/request.h"
#include "ucp/tag/receiver.h"

namespace ucxft {

struct Watched;
struct Urgent;

// Rails, peers and protocols, and the loop that drives them (worker_progress.cc). Every call needs
// the handover, unless it says otherwise.
class Worker {
 public:
  // Throws Error.
  Worker(const Context& context, ucs_thread_mode_t thread_mode, std::string name);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] ucs_thread_mode_t thread_mode() const { return thread_mode_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::string& host_name() const { return host_name_; }
  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] Rail& rail(size_t index) const { return *rails_[index]; }
  [[nodiscard]] int fd() const { return poller_.fd(); }

  Handover& handover() { return handover_; }
  Requests& requests() { return requests_; }
  Exchanges& exchanges() { return exchanges_; }
  Budget& budget() { return budget_; }
  tag::Receiver& tags() { return tags_; }
  ControlPlane& control() { return control_; }

  // Throws Error if no rail of ours could reach it.
  Peer& peer_at(Address address);
  [[nodiscard]] Peer* find_peer(uint64_t worker) const;

  template <typename Visitor>
  void for_each_peer(Visitor visit) {
    for (auto& [id, peer] : peers_) {
      visit(*peer);
    }
  }

  Endpoint& open_endpoint(Peer& peer);
  void close_endpoint(Endpoint& endpoint);

  // The owner's turn. Returns the number of events handled.
  unsigned progress();

  // The keeper's turn, which runs no user code. Returns when it wants another, unless fd() is
  // readable before.
  Time keep();

  // Delivers what was sent, within UCX_FAILOVER_LINGER, and says goodbye.
  void leave();

  [[nodiscard]] bool polling() const { return driver_ != Driver::kNobody; }
  [[nodiscard]] bool driven_by_owner() const { return driver_ == Driver::kOwner; }

  void pump_later(Peer& peer) { sending_.push_back(peer); }
  void catch_up_later(Peer& peer) { for_owner_.push_back(peer); }
  void step_soon(Connection& connection);
  void watch(Connection& connection);

  // A burst is what the owner sends between two calls of progress. All but its first message to a
  // peer may be gathered.
  [[nodiscard]] uint64_t burst() const { return burst_; }
  void note_gathering() {
    gathered_ = true;
    if (!on_short_leash_) [[unlikely]] {
      shorten_leash();
    }
  }

  // For the keeper, without the handover.
  void remind_of_tick() { tick_due_.store(true, std::memory_order_relaxed); }

 private:
  unsigned poll_rails();
  unsigned follow_up();
  void shorten_leash();
  unsigned look_at_clock();
  void tick(Time now);
  void run_drill();
  [[nodiscard]] Time next_deadline() const;
  void keep_until(Time deadline, bool (*done)(const Peer& peer));

  Handover handover_;

  std::atomic<bool> tick_due_ = false;
  enum class Driver : uint8_t { kNobody, kOwner, kKeeper } driver_ = Driver::kNobody;
  uint64_t burst_ = 1;
  bool gathered_ = false;  // since the watchdog was last put off
  bool on_short_leash_ = false;
  uint32_t calls_until_clock_ = 1;
  uint32_t calls_per_clock_ = 1;
  Time last_clock_;
  Time rails_deadline_ = kNever;
  Time next_tick_;
  unsigned drills_;

  const Context& context_;
  const ucs_thread_mode_t thread_mode_;
  const std::string name_;
  const std::string host_name_;
  Address address_;

  Requests requests_;
  Poller poller_;
  ControlPlane control_;
  std::vector<std::unique_ptr<Rail>> rails_;
  List<Peer, Sending> sending_;
  List<Peer, ForOwner> for_owner_;
  List<Connection, Urgent> urgent_;
  List<Connection, Watched> watched_;
  Budget budget_;
  tag::Receiver tags_;
  Exchanges exchanges_;
  std::unordered_map<uint64_t, std::unique_ptr<Peer>> peers_;  // their lanes go before exchanges
  std::unordered_map<uint64_t, std::unique_ptr<Endpoint>> endpoints_;
  uint64_t last_endpoint_ = 0;
};

}  // namespace ucxft
