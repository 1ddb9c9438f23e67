#pragma once

#include <memory>
#include <optional>
#include <unordered_set>
#include <vector>

#include "common/lane.h"
#include "common/list.h"
#include "ucp/address.h"
#include "ucp/am/message.h"
#include "ucp/batch.h"
#include "ucp/exchange.h"
#include "ucp/frame_queue.h"
#include "ucp/request.h"
#include "ucp/rma/order.h"
#include "ucp/tag/assembly.h"

namespace ucxft {

class Connection;
struct Endpoint;
struct Sending;
struct Batching;
struct ForOwner;
struct Throttled;
struct Unflushed;
struct WithMessages;

struct LaneInUse {
  Channel* channel;
  uint8_t local_rail;
  uint8_t remote_rail;
};

// Another worker, or this one, as the protocols see it: one ordered stream of frames each way,
// and lanes for bulk data. It outlives its endpoints, and has no lanes until it is used.
class Peer final : public LaneOwner,
                   public Link<Sending>,
                   public Link<Batching>,
                   public Link<ForOwner>,
                   public Link<Throttled>,
                   public Link<Unflushed>,
                   public Link<WithMessages> {
 public:
  Peer(Worker& worker, Address address);

  // A stand-in for a server that has not answered yet. Whatever is submitted to it waits.
  explicit Peer(Worker& worker);
  ~Peer();

  [[nodiscard]] Worker& worker() const { return worker_; }
  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] bool is_self() const;
  void update_address(const Address& news);
  [[nodiscard]] std::optional<size_t> rndv_threshold() const;  // as the user set it

  // Null for this worker itself, and until the first use.
  [[nodiscard]] Connection* connection() const { return connection_.get(); }
  void connect();

  // --- Sending (peer.cc)

  // Whether a new operation may start now, without overtaking one that waits.
  [[nodiscard]] bool ready() const { return waiting_.empty() && has_room(); }
  [[nodiscard]] bool has_room() const { return backlog_.bytes() < backlog_limit_ && open_; }

  // Whether a long message can start without being copied into the backlog. If not, it had better
  // wait.
  [[nodiscard]] bool takes(size_t length) const {
    return length < kMaxPiece || ordered_.channel == nullptr ||
           (backlog_.empty() && ordered_.channel->has_room_for(length));
  }

  // Nothing completes before there is a lane, so a first message outlives a sender that then dies.
  void wait_for_first_lane() { backlog_limit_ = in_use_ ? backlog_limit_ : 0; }

  // Never refuses: what the lane cannot take is copied.
  void send(Bytes header, Bytes payload = {}, bool more = false);

  // The same, inlined for the frames that come in bursts.
  [[gnu::always_inline]] void send_short(Bytes header, Bytes payload = {}) {
    if (!batch_.add(header, payload)) {
      send(header, payload);
    }
  }

  // For telling whether anything has been sent since.
  [[nodiscard]] uint32_t frames_posted() const { return frames_posted_; }
  [[nodiscard]] bool has_posted_only(uint32_t frames) const {
    return frames_posted_ == frames && !batch_.is_open();
  }

  // Sends at once what the batch and the lane have gathered.
  void send_now();

  // Posts the open batch, if there is one.
  void close_batch() {
    if (batch_.is_open()) [[unlikely]] {
      post_batch(false);
    }
  }

  void send_receipt(ExchangeId exchange, ucs_status_t status);

  // Sends all of `data` but what fits into one last frame, which it returns. Each frame has
  // `header_at(its offset)`.
  template <typename HeaderAt>
  [[nodiscard]] Bytes send_all_but_last(Bytes data, HeaderAt header_at) {
    size_t offset = 0;
    for (; data.size() - offset > kMaxPiece; offset += kMaxPiece) {
      send(bytes_of(header_at(offset)), data.subspan(offset, kMaxPiece), true);
    }
    return data.subspan(offset);
  }

  // The ordered lane, if something may be posted on it now without overtaking a frame.
  [[nodiscard]] const LaneInUse* direct_lane() {
    close_batch();
    return lane_is_next() ? &ordered_ : nullptr;
  }

  [[nodiscard]] bool card_can_put() const {
    return ordered_.channel != nullptr && ordered_.channel->traits().max_put > 0;
  }

  // Follows whatever is posted straight to a lane.
  void note_posted(bool may_batch = false);

  // Calls `start` now, or when the request's turn comes.
  template <typename Start>
  void submit(Request& request, Start start) {
    if (!ready() || !start(request, *this)) {
      enqueue(request, std::move(start));
    }
  }
  void enqueue(Request& request, Request::Start start);
  void take_over(Peer& stand_in);

  // Sets aside a request whose turn has come, so that it holds up no other. Resuming puts all such
  // back at the head of the queue. Endpoint 0 stands for any.
  void park(Request& request, Request::Start start);
  void resume_parked();
  [[nodiscard]] bool has_parked(uint64_t endpoint) const;

  // The exchange gets turns until it wants none. Only the owner's thread gives them to a stream.
  void schedule_bulk(Exchange& exchange);
  void schedule_bulk_first(Exchange& exchange);
  void schedule_stream(Exchange& exchange);

  [[nodiscard]] bool has_bulk_waiting() const { return in_use_ && !in_use_->bulk_queue.empty(); }

  // Moves whatever waits. Returns how much moved.
  unsigned pump(bool by_owner);

  // Something could move if the owner called progress.
  [[nodiscard]] bool waits_for_owner() const;

  [[nodiscard]] size_t eager_limit() const { return eager_limit_; }

  // A message of this length or more goes by rendezvous.
  [[nodiscard]] size_t rendezvous_from() const { return throttled_ ? 0 : rendezvous_from_; }

  // The peer's budget for unexpected messages is spent.
  [[nodiscard]] bool throttled() const { return throttled_; }

  // The lanes for bulk data, and the one whose turn it is.
  [[nodiscard]] std::span<const LaneInUse> bulk_lanes() const {
    return in_use_ ? std::span(in_use_->bulk) : std::span<LaneInUse>();
  }
  const LaneInUse& next_bulk_lane();

  // There are several, and their paths are what limits the rate. Only once it is in use.
  [[nodiscard]] bool saturated() const { return in_use_->saturated; }

  // Everything that was sent has been acknowledged. An idle peer has nothing waiting either.
  [[nodiscard]] bool delivered() const;
  [[nodiscard]] bool idle() const { return gone_ || (waiting_.empty() && delivered()); }

  // Finishes one endpoint's unfinished operations, or all, without waiting for the peer.
  void cancel(std::optional<uint64_t> endpoint, ucs_status_t status);

  // The same for an endpoint whose far end has closed, which leaves alone what will end by itself.
  void cancel_unanswered(uint64_t endpoint, ucs_status_t status);

  // --- For the connection

  void set_lanes(LaneInUse ordered, std::span<const LaneInUse> bulk);
  void replay_first(FrameQueue frames);

  // UCS_OK if it left in good order. Its lanes are destroyed already.
  void on_gone(ucs_status_t status);
  [[nodiscard]] const std::optional<ucs_status_t>& gone() const { return gone_; }

  // What operations other than a flush get once it is gone.
  [[nodiscard]] ucs_status_t failure() const {
    return gone_ == UCS_OK ? UCS_ERR_CONNECTION_RESET : gone_.value_or(UCS_OK);
  }
  [[nodiscard]] bool has_unfinished_work() const;

  // What waits for it, for a log line.
  [[nodiscard]] std::string describe_work();

  // --- Receiving (peer_receive.cc)

  void on_frame(Bytes frame) override;
  std::byte* bulk_target(const BulkHeader& header) override;
  void on_bulk_placed(const BulkHeader& header) override;
  void on_lane_event() override;
  [[nodiscard]] bool would_help_with(Bytes data) const override;
  [[nodiscard]] size_t unexpected_bytes() const override;
  [[nodiscard]] bool is_sending() const override;

  // Keeps a frame until the owner's next progress.
  void defer(Bytes header, Bytes payload = {});
  [[nodiscard]] size_t deferred_bytes() const { return inbound()->deferred.bytes(); }

  // Handles what needed the owner's thread: deferred frames, then the peer's end.
  unsigned catch_up();

  // --- The protocols' state for this peer

  List<Exchange, OfPeer>& exchanges() { return exchanges_; }
  List<Endpoint, OfPeer>& endpoints() { return endpoints_; }
  EndpointId endpoints_opened = 0;
  rma::Order& order() { return in_use().order; }

  struct Inbound {
    FrameQueue deferred;
    tag::Assembly assembly;
    am::Message* arriving_message = nullptr;
    List<am::Message> active_messages;
    std::unordered_set<ExchangeId> withdrawn_offers;
  };

  // Null until the first use, like the lanes.
  [[nodiscard]] Inbound* inbound() const { return in_use_ ? &in_use_->inbound : nullptr; }

 private:
  // Most peers of a large job are never used, and so never have this.
  struct InUse {
    rma::Order order;
    Inbound inbound;
    List<Request> parked;  // the newest first
    std::vector<LaneInUse> bulk;
    size_t next_bulk = 0;
    bool saturated = false;
    List<Exchange, Runnable> bulk_queue;
    List<Exchange, Runnable> streams;
    Batch::Memory batch_memory;
  };

  static constexpr uint32_t kBacklogLimit = 64 << 10;

  [[gnu::noinline]] void start_using() { in_use_ = std::make_unique<InUse>(); }
  InUse& in_use() {
    if (!in_use_) [[unlikely]] {
      start_using();
    }
    return *in_use_;
  }

  [[nodiscard]] bool lane_is_next() const {
    return backlog_.empty() && ordered_.channel != nullptr;
  }
  void post(Bytes header, Bytes payload, bool more);
  void continue_burst(bool may_batch);
  void post_batch(bool more);
  void queue(Bytes header, Bytes payload);
  void wants_pump();
  [[nodiscard]] bool has_queued_work() const;
  void set_eager_limit(size_t limit);
  void drop(Request& waiting, ucs_status_t status);
  void abandon_exchanges(ucs_status_t status, const std::function<bool(const Exchange&)>& chosen);
  unsigned drain_backlog();
  template <typename Work>
  void unless_malformed(Work work);
  void take_frame(Bytes frame);
  void dispatch(Bytes frame);
  void handle(FrameType type, Bytes frame);
  void reject(ucs_status_t status, const char* why);
  void report_gone();

  Worker& worker_;
  LaneInUse ordered_{};
  bool open_ = true;  // neither a stand-in nor gone
  uint32_t backlog_limit_ = kBacklogLimit;
  Batch batch_;  // it follows the backlog
  FrameQueue backlog_;
  List<Request> waiting_;
  uint64_t last_burst_ = 0;
  size_t eager_limit_ = 0;
  size_t rendezvous_from_ = 0;
  uint32_t frames_posted_ = 0;
  uint32_t frames_in_burst_ = 0;
  uint8_t lone_frames_ = 0;
  bool throttled_ = false;
  bool rejected_ = false;  // it broke the protocol, so nothing more from it is believed
  std::optional<ucs_status_t> gone_;
  std::unique_ptr<InUse> in_use_;
  List<Exchange, OfPeer> exchanges_;
  List<Endpoint, OfPeer> endpoints_;

  Address address_;
  std::unique_ptr<Channel> loop_;
  std::unique_ptr<Connection> connection_;
};

}  // namespace ucxft
