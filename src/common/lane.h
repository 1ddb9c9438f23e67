#pragma once

// The lane contract: what the protocols and the failover layer need from a transport.

#include <ucs/type/status.h>

#include <array>
#include <cstdint>
#include <functional>
#include <string>

#include "common/bytes.h"
#include "ucxft/serial.h"

namespace ucxft {

// Every lane carries a frame of this size whole, so a frame can be replayed on a lane of any kind.
inline constexpr size_t kMaxFrame = 8192 + 64;

inline constexpr size_t kMaxCopiedPut = 8192;

using Generation = Serial<32, struct GenerationTag>;

// How far a lane's receiver got. Only a lane of the same kind can read it.
using RxToken = std::array<std::byte, 32>;

// What the far end needs in order to connect to one generation of a lane.
using LaneAddress = std::array<std::byte, 32>;

// Bulk data is addressed by transfer and offset, so it needs no order and may take any lane.
struct BulkHeader {
  uint64_t transfer;
  uint64_t offset;
  uint64_t length;
};

// The owner of an operation that uses the caller's memory. It hears exactly once, in one of the
// two ways, and never from inside the call that posts the operation. It does not call the lane.
class Completion {
 public:
  virtual void complete(ucs_status_t status) = 0;

  // Only so many bytes were delivered. The purge's callback says this, not the lane.
  virtual void reissue(size_t delivered) = 0;

 protected:
  ~Completion() = default;
};

// Memory that one card may use for as long as this object lives.
class Registration {
 public:
  virtual ~Registration() = default;

  uint32_t local_key = 0;
  uint32_t remote_key = 0;
};

struct RemoteMemory {
  uint64_t address = 0;
  uint32_t key = 0;
};

// An undelivered operation, as a purge reports it. The spans are valid during the callback.
struct Operation {
  enum class Kind { kFrame, kBulk, kGet, kPut, kFlush };

  Kind kind = Kind::kFrame;
  Bytes data;                        // a frame, or the part of a put that was not delivered
  RemoteMemory remote;               // where that part of a put belongs
  Completion* completion = nullptr;  // all but frames and copied puts
  size_t delivered = 0;  // the bytes of a put or of bulk data that must not be written again
};

using PurgeCallback = std::function<ucs_status_t(const Operation&)>;

// Receives what a lane delivers, from inside the transport's polling. It may post operations on
// any lane, this one included, but never invalidates or destroys one.
class LaneOwner {
 public:
  virtual void on_frame(Bytes frame) = 0;

  // Where the bulk data belongs; null discards it. Ask again after returning to the caller of the
  // poll, as the transfer may have ended.
  virtual std::byte* bulk_target(const BulkHeader& header) = 0;
  virtual void on_bulk_placed(const BulkHeader& header) = 0;

  // The lane's state() or saturated() has changed, or it has gone from idle to busy. Only takes
  // note.
  virtual void on_lane_event() = 0;

  // `data` was offered to this peer, and the application itself is polling, so copying it takes no
  // time from its computing.
  [[nodiscard]] virtual bool would_help_with(Bytes /*data*/) const { return false; }

  // The bytes that it keeps because nobody has asked for them yet.
  [[nodiscard]] virtual size_t unexpected_bytes() const { return 0; }

  // It has long messages of its own under way, as in an exchange, where every process is busy.
  [[nodiscard]] virtual bool is_sending() const { return false; }

 protected:
  ~LaneOwner() = default;
};

struct ChannelTraits {
  size_t eager_limit;          // beyond this, rendezvous is faster than copying
  size_t max_bulk;             // the most that one send_bulk carries
  size_t max_get;              // the most that one get should read; 0 if it cannot get
  size_t max_put = 0;          // likewise. Only tokens can tell whether a put was delivered
  bool confirms_bulk = false;  // bulk data completes only when the peer's software has placed it
  bool lends = false;          // it has lend_bulk
  // So many frames of a burst leave one by one before any is held back. 0: it gains nothing by
  // batches.
  uint8_t lone_frames = 0;
};

// The data path. Each call returns false, having done nothing, if there is no room just now or
// the lane is not connected.
class Channel {
 public:
  explicit Channel(const ChannelTraits& traits) : traits_(traits) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  virtual ~Channel() = default;

  [[nodiscard]] const ChannelTraits& traits() const { return traits_; }

  // Of late its path has not kept up with what was posted.
  [[nodiscard]] virtual bool saturated() const { return false; }

  // Its bytes a second, and how long the bulk data that it holds will take. Only a lane that can be
  // saturated knows.
  [[nodiscard]] virtual double bulk_rate() const { return 0; }
  [[nodiscard]] virtual double bulk_seconds() const { return 0; }

  // Copies `header` and `payload` as one frame of 1 to kMaxFrame bytes. A lone frame leaves at
  // once, unless `more` follow; the rest of a burst may wait for the rail's next poll.
  [[nodiscard]] virtual bool send(Bytes header, Bytes payload, bool more) = 0;

  // False if frames of so many bytes would probably be refused now, and not later.
  [[nodiscard]] virtual bool has_room_for(size_t /*bytes*/) { return true; }

  // Sends now what would wait for the poll. The burst goes on.
  virtual void send_gathered() {}

  // Sends `header.length` bytes without copying, if the card needs no registration or has one.
  // There is room for only a few round trips' worth, so that striping follows each lane's rate.
  [[nodiscard]] virtual bool send_bulk(const BulkHeader& header, const std::byte* data,
                                       const Registration* registration, Completion& done) = 0;

  // As send_bulk, but the kernel borrows the pages. Unless the data is acknowledged it may read
  // them even after the lane's end, and the peer may then get what was written there since.
  [[nodiscard]] virtual bool lend_bulk(const BulkHeader& /*header*/, const std::byte* /*data*/,
                                       Completion& /*done*/) {
    return false;
  }

  // RDMA READ, with the same kind of window. Only if traits().max_get is not 0.
  [[nodiscard]] virtual bool get(MutableBytes /*to*/, const Registration& /*registration*/,
                                 RemoteMemory /*from*/, Completion& /*done*/) {
    return false;
  }

  // RDMA WRITE. This and the next two only if traits().max_put is not 0.
  [[nodiscard]] virtual bool put(Bytes /*from*/, const Registration& /*registration*/,
                                 RemoteMemory /*to*/, Completion& /*done*/) {
    return false;
  }

  // An RDMA WRITE of a copy of 1 to kMaxCopiedPut bytes, in order with the frames. If its key is
  // bad the purge reports it as undelivered, so that the peer's software can name the fault.
  [[nodiscard]] virtual bool put_copy(Bytes /*from*/, RemoteMemory /*to*/) { return false; }

  // Completes when all earlier puts on this lane are visible in the peer's memory, without the help
  // of its software. A put that has a Completion promises the same for itself.
  [[nodiscard]] virtual bool flush(Completion& /*done*/) { return false; }

 protected:
  // Only until the lane is connected.
  void set_traits(const ChannelTraits& traits) { traits_ = traits; }

 private:
  ChannelTraits traits_;
};

// Counters that only grow. Their units are the transport's own, the same at both ends.
struct LaneProgress {
  bool busy = false;          // an operation awaits its acknowledgement or response
  uint64_t sent = 0;          // `received` at the far end reaches this when it has all our frames
  uint64_t received = 0;      // counts what was handed to the owner
  uint64_t acknowledged = 0;  // moves whenever the far end acknowledges or responds
  uint64_t arrived = 0;       // moves whenever anything arrives, even part of a frame
};

// One generation of one reliable, ordered connection. Left alone, a working lane stops being busy
// within two ticks of the rails at its ends. Destroying it completes what it still holds with
// UCS_ERR_CANCELED, after which the card touches none of that memory.
class Lane : public Channel {
 public:
  enum class State {
    kConnecting,    // it may deliver already
    kConnected,     // it has been seen to work both ways
    kBroken,        // it holds everything that was posted
    kInvalidating,  // it may still deliver what had arrived
    kInvalidated,   // it delivers nothing more, and its token is final
  };

  using Channel::Channel;

  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] const std::string& cause() const { return cause_; }

  [[nodiscard]] virtual LaneAddress address() const = 0;

  // Called at most once. The leader's end may connect before it is called. A failure breaks the
  // lane.
  virtual void connect(const LaneAddress& remote) = 0;

  [[nodiscard]] virtual LaneProgress progress() const = 0;

  // Allowed in any state before it. It ends in kInvalidated, at once or in a later poll.
  virtual void invalidate() = 0;

  // Ends an invalidation that failed or takes too long: whatever arrives from now on is discarded
  // uncounted. It leaves the lane in kInvalidated.
  virtual void abandon() = 0;

  [[nodiscard]] virtual RxToken rx_token() const = 0;

  // On an invalidated lane: completes what the token says was delivered and reports the rest, in
  // posting order. A bad token is logged and returned before any callback. If the callback returns
  // an error, the lane completes that operation with it, goes on, and returns the first one.
  [[nodiscard]] virtual ucs_status_t purge(const RxToken& token, const PurgeCallback& report) = 0;

 protected:
  State state_ = State::kConnecting;
  std::string cause_;  // why it is broken, in a few words
};

}  // namespace ucxft
