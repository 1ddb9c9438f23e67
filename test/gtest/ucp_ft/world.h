#pragma once

// Two failover layers joined by fake rails, on a virtual clock. Each side sends numbered frames.

#include <gtest/gtest.h>

#include <array>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ucp_ft/failover.h"

namespace ucxft::ft::test {

class Side;

// Like a card: a frame is acknowledged when it arrives, and delivered only when it is polled.
class FakeLane final : public Lane {
 public:
  FakeLane(Side& side, const Path& path, Generation generation);
  ~FakeLane() override;

  bool send(Bytes header, Bytes payload, bool more) override;
  bool send_bulk(const BulkHeader&, const std::byte*, const Registration*, Completion&) override {
    return false;
  }
  [[nodiscard]] LaneAddress address() const override { return {}; }
  void connect(const LaneAddress&) override { knows_remote_ = true; }
  [[nodiscard]] LaneProgress progress() const override;
  void invalidate() override { state_ = State::kInvalidating; }
  void abandon() override { state_ = State::kInvalidated; }
  [[nodiscard]] RxToken rx_token() const override;
  ucs_status_t purge(const RxToken& token, const PurgeCallback& report) override;

  void advance();
  void break_down();

 private:
  [[nodiscard]] bool open() const { return state_ <= State::kConnected && knows_remote_; }

  Side& side_;
  Path path_;
  Generation generation_;
  bool knows_remote_ = false;
  std::vector<uint64_t> posted_;
  std::deque<uint64_t> unpolled_;
  uint64_t acknowledged_ = 0;
  uint64_t arrived_ = 0;
  uint64_t received_ = 0;
};

struct Sent {
  int from;
  LaneId path;
  ControlMessage message;
};

class World;

class Side final : public Delegate {
 public:
  Side(World& world, int index) : world(world), index(index) {}

  void send_control(const Path& path, const ControlMessage& message) override;
  [[nodiscard]] bool rail_is_up(const Path& path) const override {
    return !carrier_lost[path.local_rail];
  }
  std::unique_ptr<Lane> create_lane(const Path& path, Generation generation) override;
  ucs_status_t replay(const Path& path, const Operation& operation) override;
  void on_purge_end() override;
  void on_failover(const FailoverReport& report) override;
  void on_recovery(const Path&, const std::string&, Duration) override { ++recoveries; }
  void on_long_outage(Duration) override { ++outage_logs; }
  void on_peer_gone(ucs_status_t status, const std::string& cause) override;

  void advance();
  void post(unsigned count);
  void break_lane(uint8_t rail);
  [[nodiscard]] LaneSlot::State state(uint8_t rail) const;
  [[nodiscard]] int ordered_rail() const;
  [[nodiscard]] Side& other() const;

  World& world;
  const int index;  // 0 leads
  std::map<LaneId, FakeLane*> lanes;

  // Faults.
  std::array<bool, 8> carrier_lost{};
  std::array<bool, 8> output_lost{};
  bool stopped = false;
  bool polls = true;
  bool finishes_invalidation = true;
  bool can_create = true;
  bool corrupts_tokens = false;
  ucs_status_t replay_status = UCS_OK;

  // What happened.
  uint64_t posted = 0;
  uint64_t delivered = 0;
  size_t replayed = 0;
  std::vector<std::string> causes;
  Duration last_pause{};
  unsigned recoveries = 0;
  unsigned outage_logs = 0;
  std::optional<ucs_status_t> gone;
  std::string gone_cause;

  std::deque<uint64_t> backlog;
  std::deque<Sent> mailbox;
  Time deadline;
  std::unique_ptr<Failover> failover;

 private:
  std::vector<uint64_t> purged_;
};

class World {
 public:
  static constexpr Duration kStep = 250us;

  struct Options {
    uint8_t rails = 2;
    RequestId first_request{};
    bool crossed_pairs = false;
    std::function<void(Path&)> describe;
  };

  explicit World(const Options& options);

  void advance();
  void run(Duration length);
  [[nodiscard]] bool run_until(const std::function<bool()>& done, Duration limit = 3s);

  // Waits until each side has received all that the other posted.
  [[nodiscard]] bool drain(Duration limit = 3s);
  [[nodiscard]] bool all_healthy() const;

  void cut(uint8_t rail, bool lost = true) { a.output_lost[rail] = b.output_lost[rail] = lost; }
  [[nodiscard]] bool carries(const Side& from, const Path& path) const;
  [[nodiscard]] size_t count(int from, ControlMessage::Type type, uint8_t flags = 0) const;

  Time now = Time(1h);
  uint8_t rails;
  Settings settings{.failover_timeout = 60s, .suspect_after = 3ms};
  std::function<bool(const Sent&)> drops = [](const Sent&) { return false; };
  std::vector<Sent> history;
  Side a{*this, 0};
  Side b{*this, 1};
};

}  // namespace ucxft::ft::test
