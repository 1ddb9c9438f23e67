#pragma once

// What the tests of RC lanes share, on the software card and on real ones.

#include <gtest/gtest.h>
#include <poll.h>

#include <memory>
#include <string>
#include <vector>

#include "common/rail.h"
#include "gtest/common/operations.h"
#include "gtest/common/pattern.h"

namespace ucxft::test {

using Kind = Operation::Kind;
using State = Lane::State;
using Frames = std::vector<std::string>;

inline RemoteMemory remote(const std::string& memory, const Registration& registration) {
  return {reinterpret_cast<uintptr_t>(memory.data()), registration.remote_key};
}

struct Worker final : RailOwner {
  explicit Worker(Device& device) : device(device), rail(device.open_rail(*this, poller)) {}

  Bytes on_control(Rail& /*rail*/, Bytes message) override {
    control.push_back(text(message));
    return {};
  }
  void on_refused(Bytes /*message*/) override { ADD_FAILURE() << "UD knows no refusal"; }
  void on_rail_event(Rail& changed) override { ups.push_back(changed.up()); }

  unsigned poll() { return poller.poll_all() + rail->poll(); }

  [[nodiscard]] bool woken(int milliseconds = 0) const {
    pollfd descriptor{poller.fd(), POLLIN, 0};
    return ::poll(&descriptor, 1, milliseconds) == 1;
  }

  Device& device;
  Poller poller;
  std::vector<std::string> control;
  std::vector<bool> ups;
  std::unique_ptr<Rail> rail;
};

// One end of a lane.
struct End final : LaneOwner {
  static constexpr uint64_t kEndedTransfer = 13;

  void on_frame(Bytes frame) override {
    frames.push_back(text(frame));
    if (echo) {
      EXPECT_TRUE(lane->send(frame, {}, false));
    }
  }
  std::byte* bulk_target(const BulkHeader& header) override {
    return header.transfer == kEndedTransfer ? nullptr : &writable(bulk)[header.offset];
  }
  void on_bulk_placed(const BulkHeader& header) override { placed.push_back(header.transfer); }
  void on_lane_event() override {
    ++events;
    last_event_state = lane->state();
  }

  [[nodiscard]] bool send(const std::string& frame) { return lane->send(bytes(frame), {}, false); }
  [[nodiscard]] bool busy() const { return lane->progress().busy; }

  bool echo = false;
  std::vector<std::string> frames;
  std::string bulk = std::string(16384, 0);
  std::vector<uint64_t> placed;
  unsigned events = 0;
  Lane::State last_event_state = Lane::State::kConnecting;
  std::unique_ptr<Lane> lane;
};

struct Reported {
  Kind kind;
  std::string data;
  Completion* completion = nullptr;
  uint64_t address = 0;
  size_t delivered = 0;

  bool operator==(const Reported&) const = default;
};
using Report = std::vector<Reported>;

// A source here and a target there, or the reverse, each registered with its own card.
struct Transfer {
  Transfer(size_t size, Worker& source_side, Worker& target_side)
      : source(pattern(size, size)),
        target(size, 0),
        source_keys(source_side.device.register_memory(bytes(source), false)),
        target_keys(target_side.device.register_region(bytes(target), true)) {}

  bool get(End& end) {
    return end.lane->get(writable(target), *target_keys, remote(source, *source_keys), done);
  }
  bool put(End& end) {
    return end.lane->put(bytes(source), *source_keys, remote(target, *target_keys), done);
  }
  bool put_copy(End& end) {
    return end.lane->put_copy(bytes(source), remote(target, *target_keys));
  }
  // What a purge must report of a put, going by what its target shows.
  [[nodiscard]] Reported rest_of_put(Completion* completion) const {
    const size_t written = std::min(target.find('\0'), target.size());
    return {Kind::kPut, source.substr(written), completion,
            remote(target, *target_keys).address + written, written};
  }
  bool send_bulk(End& end, uint64_t transfer, uint64_t offset, bool copy = false) {
    return end.lane->send_bulk({transfer, offset, source.size()}, bytes(source).data(),
                               copy ? nullptr : source_keys.get(), done);
  }

  std::string source;
  std::string target;
  std::unique_ptr<Registration> source_keys;
  std::unique_ptr<Registration> target_keys;
  Done done;
};

inline ucs_status_t purge(End& end, const RxToken& token, Report& report,
                          ucs_status_t answer = UCS_OK) {
  return end.lane->purge(token, [&](const Operation& operation) {
    report.push_back({operation.kind, text(operation.data), operation.completion,
                      operation.remote.address, operation.delivered});
    return answer;
  });
}

inline Report purge(End& end, const End& peer) {
  Report report;
  EXPECT_EQ(purge(end, peer.lane->rx_token(), report), UCS_OK);
  return report;
}

// Sends frames until there is no room, and returns them.
inline Frames fill(End& end, size_t size) {
  Frames sent;
  while (sent.size() < 10000 && end.send(pattern(size, sent.size()))) {
    sent.push_back(pattern(size, sent.size()));
  }
  return sent;
}

// Two workers, each with a rail, and the lanes between them.
class TwoWorkers {
 public:
  // `leader` is here and `follower` there.
  void create(End& leader, End& follower, bool tokens, uint64_t secret_known_to_leader = 2) {
    const Generation generation(++generations_);
    leader.lane = here->rail->create_lane(
        {there->rail->address(), 7, generation, true, tokens, 1, secret_known_to_leader}, leader);
    follower.lane = there->rail->create_lane(
        {here->rail->address(), 7, generation, false, tokens, 2, 1}, follower);
  }

  std::vector<std::unique_ptr<Device>> devices;
  std::unique_ptr<Worker> here;
  std::unique_ptr<Worker> there;

 protected:
  void open_rails() {
    here = std::make_unique<Worker>(*devices.at(0));
    there = std::make_unique<Worker>(*devices.at(1));
  }

 private:
  uint32_t generations_ = 0;
};

}  // namespace ucxft::test
