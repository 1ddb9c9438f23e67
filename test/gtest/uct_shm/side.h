#pragma once

#include <gtest/gtest.h>
#include <poll.h>

#include <fstream>
#include <set>

#include "gtest/common/operations.h"
#include "gtest/common/pattern.h"
#include "uct_shm/device.h"

namespace ucxft::test {

using State = Lane::State;
using Frames = std::vector<std::string>;

inline uint64_t address_of(Bytes memory) { return reinterpret_cast<uintptr_t>(memory.data()); }

inline std::unique_ptr<Device> open(const std::set<std::string>& allowed) {
  auto devices = shm::open_devices([&](const std::string& name) { return allowed.contains(name); });
  return devices.empty() ? nullptr : std::move(devices.front());
}

// A worker with its rail and one lane.
struct Side final : RailOwner, LaneOwner {
  explicit Side(Device& device) : rail(device.open_rail(*this, poller)) {}
  explicit Side(std::shared_ptr<Rail> anothers) : rail(std::move(anothers)) {}

  Bytes on_control(Rail& /*rail*/, Bytes message) override {
    control.push_back(text(message));
    return {};
  }
  void on_refused(Bytes message) override { refused.push_back(text(message)); }
  void on_rail_event(Rail& /*rail*/) override { ADD_FAILURE() << "memory is always up"; }
  void on_frame(Bytes frame) override { frames.push_back(text(frame)); }
  std::byte* bulk_target(const BulkHeader& header) override {
    return header.transfer == 0 ? nullptr : &writable(bulk)[header.offset];
  }
  void on_bulk_placed(const BulkHeader& header) override { placed.push_back(header.transfer); }
  void on_lane_event() override {
    last_event_state = lane->state();
    if (const auto action = std::exchange(at_next_event, {})) {
      action();
    }
  }
  [[nodiscard]] bool would_help_with(Bytes /*data*/) const override { return waits; }
  [[nodiscard]] size_t unexpected_bytes() const override { return expects ? 0 : frames.size(); }
  [[nodiscard]] bool is_sending() const override { return sends; }

  void create_lane(const RailAddress& remote) {
    lane.reset();
    lane = rail->create_lane({.remote_rail = remote}, *this);
  }
  [[nodiscard]] bool send(const std::string& frame) { return lane->send(bytes(frame), {}, false); }

  // Sends frames until there is no room, and returns them.
  Frames fill() {
    Frames sent;
    while (sent.size() < 10000 && send(pattern(1 + sent.size(), sent.size()))) {
      sent.push_back(pattern(1 + sent.size(), sent.size()));
    }
    return sent;
  }
  void run() {
    // A rail with rings looks at its FIFO only now and then.
    for (int round = 0, quiet = 0; round < 10000 && quiet < 4; ++round) {
      quiet = poller.poll_all() + rail->poll() > 0 ? 0 : quiet + 1;
    }
  }
  [[nodiscard]] bool woken(int milliseconds = 0) const {
    pollfd descriptor{poller.fd(), POLLIN, 0};
    return poll(&descriptor, 1, milliseconds) == 1;
  }

  Frames control;
  Frames refused;
  Frames frames;
  std::string bulk = std::string(8192, 0);
  std::vector<uint64_t> placed;
  State last_event_state = State::kConnecting;
  std::function<void()> at_next_event;
  bool waits = false;
  bool sends = false;
  bool expects = true;
  Poller poller;
  std::shared_ptr<Rail> rail;
  std::unique_ptr<Lane> lane;
};

inline void connect(Side& one, Side& other) {
  one.create_lane(other.rail->address());
  other.create_lane(one.rail->address());
  other.lane->connect(one.lane->address());
  one.lane->connect(other.lane->address());
}

inline size_t mapped_segments() {
  std::ifstream maps("/proc/self/maps");
  size_t segments = 0;
  for (std::string line; std::getline(maps, line);) {
    segments +=
        line.find("/dev/shm/") != std::string::npos || line.find("SYSV") != std::string::npos;
  }
  return segments;
}

// Sends until `from` writes to a ring, and forgets those frames. False if it was given none.
inline bool move_to_ring(Side& from, Side& to) {
  const size_t before = mapped_segments();
  for (int frame = 0; frame < 40; ++frame) {
    EXPECT_TRUE(from.send("warm"));
    to.run();
    from.run();
  }
  EXPECT_EQ(std::exchange(to.frames, {}), Frames(40, "warm"));
  return mapped_segments() == before + 2;
}

}  // namespace ucxft::test
