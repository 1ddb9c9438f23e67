#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/list.h"
#include "ucp/frame_queue.h"
#include "ucp/peer.h"
#include "ucp_ft/failover.h"

namespace ucxft {

struct Watched;
struct Urgent;

// The pairs of our rails and the peer's that might reach each other.
std::vector<ft::Path> possible_paths(const Worker& worker, const Address& peer);

// Those of them that get a lane at once, the best kind first.
std::vector<ft::Path> straight_paths(const Peer& peer);

// Joins a peer to the failover layer: it gives that layer real rails and lanes, and gives the
// peer the lanes that it chose.
class Connection final : private ft::Delegate, public Link<Watched>, public Link<Urgent> {
 public:
  explicit Connection(Peer& peer);

  // The sender has that revision of our address.
  void on_message(ft::LaneId path, const ft::ControlMessage& message, uint32_t knows_revision,
                  Time now);
  void on_refused(ft::LaneId path, Time now);
  void on_proven_refusal(Time now);
  void say_goodbye(Time now);
  void step(Time now);

  // Breaks the lanes now, so that none goes on using a buffer that the user wants back.
  void break_busy_lanes();

  // Breaks the lanes on a rail, or else the ordered one. False if there is none.
  bool drill(std::optional<size_t> rail);

  // These three are safe inside polling.
  void ping_soon();
  void on_lane_event();
  void fail_later(ucs_status_t status, const std::string& cause);

  [[nodiscard]] Time deadline() const { return deadline_; }
  [[nodiscard]] bool idle() const { return failover_.idle(); }
  [[nodiscard]] const ft::Failover& failover() const { return failover_; }

  [[nodiscard]] bool peer_knows_our_address() const;

  // How much the ordered lane has carried, in its own units.
  [[nodiscard]] uint64_t traffic() const;

  // Each lane and its state.
  [[nodiscard]] std::string describe() const;

 private:
  static constexpr const char* kCancelled = "a transfer was cancelled";

  void send_control(const ft::Path& path, const ft::ControlMessage& message) override;
  [[nodiscard]] bool rail_is_up(const ft::Path& path) const override;
  std::unique_ptr<Lane> create_lane(const ft::Path& path, Generation generation) override;
  ucs_status_t replay(const ft::Path& path, const Operation& operation) override;
  void on_purge_end() override;
  void on_failover(const ft::FailoverReport& report) override;
  void on_recovery(const ft::Path& path, const std::string& cause, Duration down) override;
  void on_long_outage(Duration length) override;
  void on_peer_gone(ucs_status_t status, const std::string& cause) override;

  template <typename Call>
  void drive(Time now, Call call);
  void follow_addresses(Time now);
  void publish_lanes();
  Time keep_alive(Time now);

  [[nodiscard]] bool leader() const;
  [[nodiscard]] bool uses_tokens(const ft::Path& path) const;
  [[nodiscard]] const char* rail_name(const ft::Path& path) const;

  struct Failure {
    ucs_status_t status;
    std::string cause;
  };

  Peer& peer_;
  Worker& worker_;
  uint32_t own_revision_;  // of the addresses that the paths were made from
  uint32_t peer_revision_;
  uint32_t announced_revision_ = 0;
  Time deadline_;
  Time next_keep_alive_ = kNever;
  FrameQueue purged_;
  bool owes_pings_ = false;
  std::optional<Failure> failure_;
  std::vector<LaneInUse> bulk_;
  bool warned_of_creation_ = false;
  ft::Failover failover_;
};

}  // namespace ucxft
