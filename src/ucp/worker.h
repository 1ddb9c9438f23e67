#pragma once

#include <atomic>
#include <bitset>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/poller.h"
#include "ucp/address.h"
#include "ucp/am/receiver.h"
#include "ucp/block_pool.h"
#include "ucp/budget.h"
#include "ucp/burst.h"
#include "ucp/context.h"
#include "ucp/control_plane.h"
#include "ucp/endpoint.h"
#include "ucp/exchange.h"
#include "ucp/handover.h"
#include "ucp/monitor/ledger.h"
#include "ucp/monitor/log_limit.h"
#include "ucp/monitor/status_socket.h"
#include "ucp/peer.h"
#include "ucp/request.h"
#include "ucp/rndv/outflow.h"
#include "ucp/roll_call.h"
#include "ucp/tag/receiver.h"
#include "ucp/wakeup.h"
#include "ucp/wireup/switchboard.h"

namespace ucxft {

struct Watched;
struct Urgent;

// Rails, peers and protocols, and the loop that drives them (worker_progress.cc). Every call needs
// the handover, unless it says otherwise.
class Worker {
 public:
  struct Options {
    ucs_thread_mode_t thread_mode = UCS_THREAD_MODE_SINGLE;
    std::string name;
    size_t am_alignment = 1;
    uint64_t client_id = 0;
    Wakeup::Options wakeup;
  };

  // Throws Error.
  Worker(const Context& context, Options options);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] ucs_thread_mode_t thread_mode() const { return options_.thread_mode; }
  [[nodiscard]] uint64_t client_id() const { return options_.client_id; }
  [[nodiscard]] const std::string& name() const { return options_.name; }
  [[nodiscard]] const std::string& host_name() const { return host_name_; }
  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] Rail& rail(size_t index) const { return *rails_[index]; }
  [[nodiscard]] DeviceInfo device_info(size_t rail) const;  // as it is now
  [[nodiscard]] int fd() const { return poller_.fd(); }

  Handover& handover() { return handover_; }
  Requests& requests() { return requests_; }
  Exchanges& exchanges() { return exchanges_; }
  rndv::Outflow& outflow() { return outflow_; }
  Budget& budget() { return budget_; }
  tag::Receiver& tags() { return tags_; }
  ControlPlane& control() { return control_; }
  RollCall& roll_call() { return roll_call_; }
  Poller& poller() { return poller_; }
  BlockPool& pool() { return pool_; }
  Endpoints& endpoints() { return endpoints_; }
  am::Receiver& active_messages() { return active_messages_; }
  rma::RegionCursor& regions() { return regions_; }
  wireup::Switchboard& switchboard() { return switchboard_; }
  monitor::Ledger& ledger() { return ledger_; }
  monitor::StatusSocket& status_socket() { return *status_socket_; }

  // For a line that any number of peers may cause.
  [[nodiscard]] ucs_log_level_t log_level(ucs_log_level_t wanted) {
    return log_limit_.level(wanted, Clock::now());
  }

  // Only with UCP_FEATURE_WAKEUP. It needs no handover.
  [[nodiscard]] const Wakeup& wakeup() const { return *wakeup_; }

  // The peers that a flush or a fence has to look at.
  List<Peer, Unflushed>& unflushed() { return unflushed_; }
  void note_unflushed(Peer& peer) {
    unflushed_.push_back(peer);
    posted_ = true;
  }

  // After a rail's event. Safe inside polling.
  void revise_address();

  // Moves traffic off a rail, or back. The peers learn it from the address. Safe inside polling.
  void set_drained(size_t rail, bool drained);

  // Throws Error if no rail of ours could reach it.
  Peer& peer_at(Address address);
  [[nodiscard]] Peer* find_peer(uint64_t worker) const;

  template <typename Visitor>
  void for_each_peer(Visitor visit) {
    for (auto& [id, peer] : peers_) {
      visit(*peer);
    }
  }

  // The owner's turn. Returns the number of events handled.
  unsigned progress();

  // The keeper's turn, which runs no user code. Returns when it wants another, unless fd() is
  // readable before.
  Time keep();

  // Whether the owner may sleep on the wake-up descriptor.
  [[nodiscard]] bool arm();

  // Now and then takes a turn like the keeper's, for a caller that queues without end and never
  // calls progress.
  void relieve();

  // Delivers what was sent, within UCX_FAILOVER_LINGER, and says goodbye.
  void leave();

  [[nodiscard]] bool polling() const { return driver_ != Driver::kNobody; }
  [[nodiscard]] bool driven_by_owner() const { return driver_ == Driver::kOwner; }

  void pump_later(Peer& peer) { sending_.push_back(peer); }
  void catch_up_later(Peer& peer) { for_owner_.push_back(peer); }
  void step_soon(Connection& connection);
  void watch(Connection& connection);

  Burst& burst() { return burst_; }
  void note_batch(Peer& peer) { batching_.push_back(peer); }
  void note_gathering() {
    gathered_ = true;
    if (!on_short_leash_) [[unlikely]] {
      shorten_leash();
    }
  }

  // For the keeper, without the handover.
  void remind_of_tick() { tick_due_.store(true, std::memory_order_relaxed); }

 private:
  [[nodiscard]] RailEntry describe_rail(size_t index) const;
  unsigned catch_up();
  unsigned call_user();
  [[nodiscard]] bool has_work_for_owner();
  unsigned poll_rails();
  [[nodiscard]] bool needs_follow_up() const;
  unsigned follow_up();
  unsigned finish_turn();
  unsigned poll_until_sent();
  void close_batches();
  unsigned report_connections();
  void shorten_leash();
  unsigned look_at_clock();
  void tick(Time now);
  void run_drill();
  [[nodiscard]] bool keep_and_want_more();
  [[nodiscard]] Time next_deadline() const;
  void keep_until(Time deadline, bool (*done)(const Peer& peer));

  Handover handover_;

  std::atomic<bool> tick_due_ = false;
  enum class Driver : uint8_t { kNobody, kOwner, kKeeper } driver_ = Driver::kNobody;
  Burst burst_;
  bool gathered_ = false;  // since the watchdog was last put off
  bool on_short_leash_ = false;
  bool posted_ = false;  // in this progress
  uint32_t calls_until_clock_ = 1;
  uint32_t calls_per_clock_ = 1;
  Time last_clock_;
  uint64_t looks_since_absence_ = 0;
  Time next_epoll_;
  Time rails_deadline_ = kNever;
  Time next_tick_;
  unsigned drills_;
  unsigned reliefs_ = 0;
  bool sleeper_signalled_ = false;

  const Context& context_;
  const Options options_;
  const std::string host_name_;
  Address address_;
  std::bitset<kMaxRails> drained_;
  monitor::Ledger ledger_;
  monitor::LogLimit log_limit_;

  // Each is destroyed before what it uses.
  Requests requests_;
  BlockPool pool_;
  Poller poller_;
  std::optional<Wakeup> wakeup_;
  ControlPlane control_;
  RollCall roll_call_;
  std::vector<std::unique_ptr<Rail>> rails_;
  List<Peer, Batching> batching_;
  List<Peer, Sending> sending_;
  List<Peer, ForOwner> for_owner_;
  List<Peer, Unflushed> unflushed_;
  List<Connection, Urgent> urgent_;
  List<Connection, Watched> watched_;
  Budget budget_;
  rma::RegionCursor regions_;
  tag::Receiver tags_;
  am::Receiver active_messages_;
  rndv::Outflow outflow_;
  Exchanges exchanges_{pool_};
  std::unordered_map<uint64_t, std::unique_ptr<Peer>> peers_;
  wireup::Switchboard switchboard_;
  Endpoints endpoints_;
  std::optional<monitor::StatusSocket> status_socket_;
};

}  // namespace ucxft
