#pragma once

#include <cstdint>
#include <string_view>

#include "common/list.h"
#include "common/rail.h"
#include "uct_verbs/queue_pair.h"
#include "uct_verbs/rc/credits.h"
#include "uct_verbs/rc/slots.h"

namespace ucxft::verbs {

template <typename Driver>
class RcRail;

// The rail's two lists of lanes.
struct Polled;
struct Ticked;

// An RC queue pair as a lane: its life, its credits and its messages. TokenLane and SwLane add
// what differs between the modes, which is what is kept for replay and how it is purged.
// A driver includes lane_life.h and lane_messages.h where it makes its rails.
template <typename Driver>
class RcLane : public Lane, public Link<Polled>, public Link<Ticked> {
 public:
  using Sender = typename Driver::Sender;

  ~RcLane() override;

  void send_gathered() final {
    if (working()) {
      sender_.ring();
    }
  }
  [[nodiscard]] LaneAddress address() const final { return encode(local_); }
  void connect(const LaneAddress& remote) final;
  [[nodiscard]] LaneProgress progress() const final;
  void invalidate() final;
  void abandon() final;
  [[nodiscard]] ucs_status_t purge(const RxToken& token, const PurgeCallback& report) final;

  // For the rail.
  void on_receive(const Cqe& cqe, const std::byte* buffer);
  void on_async_event(ibv_event_type type);
  unsigned poll();
  void tick();
  [[nodiscard]] bool arm();  // as Rail::arm
  void arm_send_completions() { send_completions_.arm(); }

 protected:
  // Throws Error.
  RcLane(RcRail<Driver>& rail, const LaneSpec& spec, LaneOwner& owner);

  // Stops the card and cancels what the queue holds. A subclass that holds more calls it first.
  void close();

  // As the Channel's calls.
  [[nodiscard]] bool post_frame(Bytes header, Bytes payload, bool more);
  [[nodiscard]] bool post_bulk(const BulkHeader& header, const Registration* registration,
                               const Slot::Use& use);
  [[nodiscard]] bool post_get(const Registration& registration, RemoteMemory from,
                              const Slot::Use& use);

  // The steps of a post: it asks for room or a slot, and ends in one of the last two.
  [[nodiscard]] bool has_room() const { return state_ == State::kConnected && sender_.has_room(); }
  [[nodiscard]] Slot* take_slot(const Slot::Use& use) {
    return has_room() && use.memory.size() <= kMaxRdmaLength ? sender_.slots().take(use) : nullptr;
  }
  [[nodiscard, gnu::noinline]] bool refuse();
  void after_post(size_t bytes_sent, bool more);

  [[nodiscard]] const Credits& credits() const { return credits_; }
  [[nodiscard]] Sender& sender() { return sender_; }
  [[nodiscard]] const FlushWord& peer_flush_word() const { return peer_flush_word_; }

 private:
  static constexpr size_t kMaxRdmaLength = size_t{1} << 30;
  static constexpr size_t kRdmaPiece = size_t{128} << 10;

  [[nodiscard]] virtual ucs_status_t purge_held(const RxToken& token,
                                                const PurgeCallback& report) = 0;

  // The card has retired WQEs, or the peer has returned credits. Returns whether an operation
  // still awaits the peer's software.
  virtual bool on_acknowledged() { return false; }

  // The card has stopped, and every message that it had received has been delivered and counted.
  virtual void on_drained() {}

  // A tick has found the lane with nothing to do.
  virtual void on_idle() {}

  // Its life: lane_life.h.
  [[nodiscard]] bool working() const { return state_ <= State::kConnected; }
  [[gnu::noinline]] void enter(State state);
  [[gnu::cold, gnu::noinline]] void fail(std::string_view cause);
  void send_hello();
  void connect_if_proven();
  [[gnu::noinline]] unsigned poll_send_completions();
  [[gnu::noinline]] void finish_invalidation();

  // Its messages: lane_messages.h.
  [[nodiscard]] Immediate immediate_for(MessageKind kind, bool starves = false);
  [[nodiscard]] Immediate spend_credit(MessageKind kind);
  [[nodiscard, gnu::noinline]] bool post_long_frame(Bytes header, Bytes payload, bool more);
  [[gnu::noinline]] void become_busy();
  [[gnu::noinline]] void post_grant();
  void note_acknowledgement();
  void send_pending();
  [[nodiscard]] const char* deliver(Immediate immediate, Bytes message);
  [[nodiscard, gnu::noinline]] const char* deliver_hello(Immediate immediate, Bytes message);
  [[nodiscard, gnu::noinline]] const char* deliver_bulk(Immediate immediate, Bytes message);
  void consume(Immediate immediate, size_t bytes);

  RcRail<Driver>& rail_;
  LaneOwner& owner_;
  const LaneSpec spec_;
  const PortAddress remote_port_;
  const uint32_t mtu_;
  typename Driver::CompletionQueue
      send_completions_;  // its own, so that no number of lanes can overflow it
  Handle<ibv_qp> qp_;
  const RcAddress local_;
  Sender sender_;
  Credits credits_;

  FlushWord peer_flush_word_;
  uint64_t acknowledgements_ = 0;
  uint64_t arrivals_ = 0;
  size_t unacknowledged_bytes_ = 0;  // consumed since the last grant
  bool grant_wanted_ = false;
  bool busy_ = false;
  bool can_receive_ = false;         // the queue pair has reached RTR
  bool greeted_ = false;             // the peer's hello has arrived
  bool hello_acknowledged_ = false;  // ours, by the peer's card
  bool discarding_ = false;          // whatever arrives is dropped uncounted
};

}  // namespace ucxft::verbs
