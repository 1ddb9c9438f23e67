#pragma once

#include <cstdint>
#include <string>

#include "common/list.h"
#include "common/rail.h"
#include "uct_mlx5/completion_queue.h"
#include "uct_mlx5/sender.h"
#include "uct_verbs/credits.h"
#include "uct_verbs/queue_pair.h"
#include "ucxft/mlx5/invalidation.h"

namespace ucxft::mlx5 {

class Mlx5Rail;

// The rail's two lists of lanes.
struct Polled;
struct Ticked;

// An RC queue pair as a lane: its life, its credits and its messages. TokenLane and SwLane add
// what differs between the modes, which is what is kept for replay and how it is purged.
class RcLane : public Lane, public Link<Polled>, public Link<Ticked> {
 public:
  ~RcLane() override;

  [[nodiscard]] LaneAddress address() const final { return verbs::encode(local_); }
  void connect(const LaneAddress& remote) final;
  [[nodiscard]] LaneProgress progress() const final;
  void invalidate() final;
  void abandon() final;
  [[nodiscard]] ucs_status_t purge(const ucxft::RxToken& token,
                                   const ucxft::PurgeCallback& report) final;

  // For the rail.
  void on_receive(const Cqe& cqe, const std::byte* buffer);
  void on_async_event(ibv_event_type type);
  unsigned poll();
  void tick();
  [[nodiscard]] bool arm();  // as Rail::arm
  void arm_send_completions() { send_completions_.arm(); }

 protected:
  // Throws Error.
  RcLane(Mlx5Rail& rail, const LaneSpec& spec, LaneOwner& owner);

  // Stops the card and cancels what the queue holds. A subclass that holds more calls it first.
  void close();

  // As the Channel's calls.
  [[nodiscard]] bool post_frame(Bytes header, Bytes payload, bool more);
  [[nodiscard]] bool post_bulk(const BulkHeader& header, const Registration* registration,
                               const Slot::Use& use);
  [[nodiscard]] bool post_rdma(const Registration& registration, RemoteMemory remote,
                               const Slot::Use& use);
  [[nodiscard]] bool post_copied_put(Bytes from, RemoteMemory to);
  [[nodiscard]] bool post_flush(Completion& done);

  // What the card has received. It has no PSN unless the invalidation ran its full course.
  [[nodiscard]] const RxToken& card_token() const { return card_token_; }
  [[nodiscard]] const verbs::Credits& credits() const { return credits_; }
  [[nodiscard]] Sender& sender() { return sender_; }

  // Settles an operation that a purge found undelivered: its own fault, or else the callback's
  // answer, of which `first_error` keeps the first. It is to be completed with any error returned.
  [[nodiscard]] static ucs_status_t hand_over(const ucxft::Operation& operation,
                                              ucs_status_t own_fault,
                                              const ucxft::PurgeCallback& report,
                                              ucs_status_t& first_error);

 private:
  [[nodiscard]] virtual ucs_status_t purge_held(const ucxft::RxToken& token,
                                                const ucxft::PurgeCallback& report) = 0;

  // The card has retired WQEs, or the peer has returned credits. Returns whether an operation
  // still awaits the peer's software.
  virtual bool on_acknowledged() { return false; }

  // A tick has found the lane with nothing to do.
  virtual void on_idle() {}

  // Its life: rc_lane.cc.
  [[nodiscard]] bool working() const { return state_ <= State::kConnected; }
  void enter(State state);
  void fail(const std::string& cause);
  void send_hello();
  unsigned poll_send_completions();
  void finish_invalidation();

  // Its messages: rc_lane_messages.cc.
  [[nodiscard]] Immediate immediate_for(MessageKind kind);
  [[nodiscard]] bool refuse();
  void after_post(bool more);
  void note_acknowledgement();
  void send_pending();
  [[nodiscard]] const char* deliver(Immediate immediate, Bytes message);
  [[nodiscard]] const char* deliver_hello(Bytes message);
  [[nodiscard]] const char* deliver_bulk(Bytes message);
  void consume(size_t bytes, bool acknowledge_at_once);

  Mlx5Rail& rail_;
  LaneOwner& owner_;
  const LaneSpec spec_;
  const verbs::PortAddress remote_port_;
  const uint32_t mtu_;
  CompletionQueue send_completions_;  // its own, so that no number of lanes can overflow it
  verbs::Handle<ibv_qp> qp_;
  const verbs::RcAddress local_;
  Sender sender_;
  Invalidation invalidation_;
  verbs::Credits credits_;

  FlushWord peer_flush_word_;
  RxToken card_token_;
  uint64_t acknowledgements_ = 0;
  uint64_t arrivals_ = 0;
  size_t unacknowledged_bytes_ = 0;  // consumed since the last grant
  bool grant_wanted_ = false;
  bool busy_ = false;
  bool can_receive_ = false;  // the queue pair has reached RTR
  bool greeted_ = false;      // the peer's hello has arrived
  bool discarding_ = false;   // whatever arrives is dropped uncounted
};

}  // namespace ucxft::mlx5
