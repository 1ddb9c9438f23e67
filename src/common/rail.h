#pragma once

// The rail contract: a transport's devices, their control channels, and how lanes are made.

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common/clock.h"
#include "common/lane.h"
#include "common/poller.h"
#include "common/sockaddr.h"
#include "common/topology.h"

namespace ucxft {

// Fits one packet of the smallest MTU in use on RDMA fabrics.
inline constexpr size_t kMaxControlMessage = 1024;

inline constexpr size_t kKnockSize = 40;

// In order of preference.
enum class RailKind : uint8_t { kShm, kRdma, kTcp };

// Names a rail's control channel. Only a rail of the same kind can read it; it comes from the wire.
using RailAddress = std::array<std::byte, 32>;

struct DeviceInfo {
  RailKind kind = RailKind::kTcp;
  std::string transport;  // UCX's names, as in rc_mlx5/mlx5_0:1
  std::string name;
  uint32_t megabits = 0;
  Placement placement;
  bool tokens = false;  // the settings allow tokens, and it has not failed the PSN self-test
  std::string mode_reason;
  bool leaves_host = false;
  bool backup = false;

  // As it was when it was opened. They choose among more devices than a worker has rails.
  bool has_address = true;
  bool is_virtual = false;
  bool was_up = true;

  bool is_overlay = false;  // a tunnel or a bridge, with no cable of its own

  // Only Rail::amend knows these. Zero if there is none.
  unsigned interface_index = 0;
  IpAddress address{};

  // It counts as no path. A link-local address is typically for the host's management controller.
  [[nodiscard]] bool is_internal() const {
    return is_overlay || (is_ipv4(address) && address[12] == 169 && address[13] == 254);
  }
};

// What an operator wants of a rail. A path carries traffic only if none with an earlier duty works.
enum class Duty : uint8_t { kActive, kBackup, kDrained };

// What a rail's lanes have carried, in bytes. A peer's RDMA to our memory passes unseen.
struct Traffic {
  uint64_t sent = 0;
  uint64_t received = 0;
};

// How likely a remote rail is to be reachable. Both ends must come to the same answer.
enum class Reach { kNone, kRouted, kSameSubnet };

struct LaneSpec {
  RailAddress remote_rail;
  uint16_t id;  // the same at both ends
  Generation generation;
  bool leader;  // this end is made first, and its address is offered to the other
  bool tokens;  // both ends can give tokens; otherwise the mode is `sw`
  uint64_t local_secret;
  uint64_t remote_secret;
  bool striped = false;  // other lanes to the peer can take what this one has no room for
};

// What became of a knock or, for the last, of a control message.
enum class Finding : uint8_t {
  kNotAsked,  // yet, or for lack of a descriptor
  kSilence,
  kAnswered,          // the worker's software answered
  kUnanswered,        // its port is open, but its process does not run
  kClosed,            // the host that has this address has no such worker
  kRejected,          // by a firewall
  kDatagramRejected,  // by a firewall, or for the same reason as kClosed
};

class Rail;

// Called from inside polling.
class RailOwner {
 public:
  // The message may be followed by padding. Returns what to send back to its source, if anything;
  // a transport that cannot cheaply do so sends nothing.
  virtual Bytes on_control(Rail& rail, Bytes message) = 0;

  // Nobody listens where this message, perhaps cut short, was sent. No firewall can cause it.
  virtual void on_refused(Bytes message) = 0;

  // Weaker evidence about the addressee of a message, which may be cut short.
  virtual void on_finding(Bytes /*message*/, Finding /*finding*/) {}
  [[nodiscard]] virtual bool is_knock_for_us(Bytes /*message*/) const { return false; }

  // up(), address() or what amend() says has changed.
  virtual void on_rail_event(Rail& rail) = 0;

 protected:
  ~RailOwner() = default;
};

// One worker's use of a device. One thread at a time drives it, not always the same one. It
// outlives its lanes.
class Rail {
 public:
  virtual ~Rail() = default;

  [[nodiscard]] virtual RailAddress address() const = 0;
  [[nodiscard]] virtual bool up() const = 0;
  [[nodiscard]] virtual Reach reach(const RailAddress& remote, bool same_host) const = 0;

  // Adds what may change, or could not be known while the device's port was down.
  virtual void amend(DeviceInfo& /*info*/) const {}

  // Asks the remote host, with kKnockSize bytes, whether that rail's process still lives. A tick
  // must follow. One on_finding tells, perhaps at once; none does if there is nobody to ask.
  virtual void knock(const RailAddress& /*to*/, Bytes /*message*/) {}

  // One datagram, which may be lost. It never blocks. `full_size` pads it to the path's MTU.
  virtual void send_control(const RailAddress& to, Bytes message, bool full_size) = 0;

  // Throws Error.
  [[nodiscard]] virtual std::unique_ptr<Lane> create_lane(const LaneSpec& spec,
                                                          LaneOwner& owner) = 0;

  // Runs at every progress: sends what was gathered, ends the burst, and handles completions.
  // Whatever has a file descriptor goes through the Poller instead. Returns the events handled.
  virtual unsigned poll() = 0;

  // Runs every millisecond or so, for delayed acknowledgements and the like. Returns when it
  // needs another; none is promised before that, unless something is posted or arrives.
  virtual Time tick(Time now) = 0;

  // The owner is away, so the next tick need not wait for a reply to carry acknowledgements.
  virtual void expect_no_reply() {}

  // Before a sleep on the Poller: whatever arrives or completes from now on must wake it.
  // False if there is work to poll already.
  [[nodiscard]] virtual bool arm() = 0;

  [[nodiscard]] Traffic& traffic() { return traffic_; }

 private:
  Traffic traffic_;
};

// Memory that other processes of this host can map, or our mapping of theirs.
class SharedMemory {
 public:
  virtual ~SharedMemory() = default;

  MutableBytes memory;
  std::vector<std::byte> key;  // of an allocation; at most 128 bytes
};

// A port or interface, shared by a context's workers and safe to use from their threads.
class Device {
 public:
  virtual ~Device() = default;

  [[nodiscard]] const DeviceInfo& info() const { return info_; }
  void keep_as_backup() { info_.backup = true; }

  // Throws Error.
  [[nodiscard]] virtual std::unique_ptr<Rail> open_rail(RailOwner& owner, Poller& poller) = 0;

  // For remote reads, and for local writes if `writable`. Cached. Null if the device has no use
  // for it or the memory cannot be registered; the data then travels as messages.
  [[nodiscard]] virtual std::unique_ptr<Registration> register_memory(Bytes /*memory*/,
                                                                      bool /*writable*/) {
    return nullptr;
  }

  // For the peers' puts and gets. It is not cached: the key covers exactly `memory`, and is dead
  // when the registration is. Null as above.
  [[nodiscard]] virtual std::unique_ptr<Registration> register_region(Bytes /*memory*/,
                                                                      bool /*writable*/) {
    return nullptr;
  }

  // Zeroed and page-aligned, at `fixed` unless that is null. Null if the device cannot do that.
  [[nodiscard]] virtual std::unique_ptr<SharedMemory> allocate(void* /*fixed*/, size_t /*length*/) {
    return nullptr;
  }

  // Maps what a process of this host allocated at `address`. The key comes from the wire. Null if
  // it cannot be mapped. The result may outlive the device.
  [[nodiscard]] virtual std::unique_ptr<SharedMemory> attach(Bytes /*key*/, uint64_t /*address*/,
                                                             size_t /*length*/) {
    return nullptr;
  }

 protected:
  DeviceInfo info_;
};

}  // namespace ucxft
