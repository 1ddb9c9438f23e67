#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "common/list.h"
#include "common/rail.h"
#include "uct_shm/interface.h"
#include "uct_shm/lane.h"
#include "uct_shm/neighbour.h"
#include "uct_shm/presence.h"

namespace ucxft::shm {

// One worker's FIFO, into which all its neighbours on this host write.
class ShmRail final : public Rail, Poller::Handler {
 public:
  // `cma` may be null. Throws Error.
  ShmRail(std::shared_ptr<const Domain> segments, const Domain* cma, RailOwner& owner,
          Poller& poller);
  ~ShmRail() override;

  [[nodiscard]] RailAddress address() const override;
  [[nodiscard]] bool up() const override { return true; }
  [[nodiscard]] Reach reach(const RailAddress& remote, bool same_host) const override;
  void knock(const RailAddress& to, Bytes message) override;
  void send_control(const RailAddress& to, Bytes message, bool full_size) override;
  [[nodiscard]] std::unique_ptr<Lane> create_lane(const LaneSpec& spec, LaneOwner& owner) override;
  unsigned poll() override;
  Time tick(Time now) override;
  [[nodiscard]] bool arm() override;

  // For its lanes.
  [[nodiscard]] const std::optional<Interface>& cma() const { return cma_; }
  [[nodiscard]] uint64_t add(ShmLane& lane);  // returns its tag, which is never 0
  void remove(ShmLane& lane, const Neighbour& neighbour, std::optional<RingReader> inbound);
  void poll_soon(ShmLane& lane) { polled_.push_back(lane); }
  [[nodiscard]] bool is_gone(const Neighbour& neighbour) const {
    return presence_.is_gone(neighbour.id());
  }
  void note_read() { has_read_ = true; }
  void on_full() { starved_ = true; }

  // Memory for a lane's inbound ring. Null if the rail has as many as it will poll.
  [[nodiscard]] std::unique_ptr<SharedMemory> take_ring();
  void poll_ring_of(ShmLane& lane);
  [[nodiscard]] std::unique_ptr<SharedMemory> map_ring(const Neighbour& owner, Bytes key,
                                                       uint64_t address) const;
  void note_written(ShmLane& lane) { written_.push_back(lane); }

  // Delivers what is in the FIFO and the rings. False if a neighbour is still writing a message,
  // behind which others may wait.
  [[nodiscard]] bool drain();

 private:
  struct Address {
    uint64_t id;
    uint64_t scope;
    Interface::Address fifo;
  };

  static uint32_t index_of(uint64_t tag) { return static_cast<uint32_t>(tag); }

  template <MessageKind kKind>
  void listen();
  template <MessageKind kKind>
  void receive(Bytes message);
  unsigned on_ready(uint32_t events) override;
  [[nodiscard]] std::shared_ptr<Neighbour> neighbour_at(const Address& address);
  [[nodiscard]] bool arm_fifo();
  unsigned poll_fifo();
  unsigned follow_up();
  void drain_rings();
  void wake_sleeping_readers();

  // Breaks the lanes to a rail that no longer exists. Returns whether that is so.
  bool notice_if_gone(uint64_t id);

  RailOwner& owner_;
  Poller& poller_;
  const std::shared_ptr<const Domain> segments_;
  Interface fifo_;
  std::optional<Interface> cma_;
  Presence presence_;  // after the FIFO, so that it goes first
  const uint64_t scope_;
  int event_fd_ = -1;

  std::unordered_map<uint64_t, std::shared_ptr<Neighbour>> neighbours_;
  std::vector<ShmLane*> lanes_;  // by the index in their tags; null where one is free
  List<ShmLane> polled_;
  List<ShmLane, Written> written_;  // they have written to their rings since the last tick
  std::vector<ShmLane*> ring_readers_;
  // By neighbour. It may yet follow the offer, whose key would name some other file once freed.
  std::unordered_multimap<uint64_t, RingReader> unclaimed_rings_;
  unsigned rings_taken_ = 0;
  bool streaming_ = false;  // the last poll found a message in a ring
  std::vector<std::vector<std::byte>> refused_;
  Time next_roll_call_;
  bool has_read_ = false;  // through cma, since the last poll
  unsigned fifo_skips_ = 0;
  bool starved_ = false;  // a lane has found a FIFO or a ring full since the last tick
};

}  // namespace ucxft::shm
