#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "common/lane.h"
#include "common/list.h"
#include "uct_shm/errand.h"
#include "uct_shm/interface.h"
#include "uct_shm/neighbour.h"
#include "uct_shm/ring.h"

namespace ucxft::shm {

class ShmRail;
struct Written;

inline constexpr size_t kMaxBulk = 8192;

// A frame is delivered once it is in the peer's FIFO, so nothing is kept for replay. In return a
// lane hands over what arrives for as long as it exists, even when it is invalidated. That loses
// nothing: the peer's token or goodbye, which ends it, follows the frames through the same FIFO.
//
// A busy lane moves from the FIFO to a ring of its own, one for each direction. The
// rail empties its rings before it hands over a control message, so the same holds there.
class ShmLane final : public Lane, public Link<>, public Link<Written> {
 public:
  ShmLane(ShmRail& rail, std::shared_ptr<Neighbour> neighbour, LaneOwner& owner);
  ~ShmLane() override;

  bool send(Bytes header, Bytes payload, bool more) override;
  [[nodiscard]] bool has_room_for(size_t bytes) override;
  bool send_bulk(const BulkHeader& header, const std::byte* data, const Registration* registration,
                 Completion& done) override;
  bool get(MutableBytes to, const Registration& registration, RemoteMemory from,
           Completion& done) override;

  [[nodiscard]] LaneAddress address() const override;
  void connect(const LaneAddress& remote) override;
  [[nodiscard]] LaneProgress progress() const override;
  void invalidate() override;
  void abandon() override;
  [[nodiscard]] RxToken rx_token() const override { return {}; }
  [[nodiscard]] ucs_status_t purge(const RxToken& token, const PurgeCallback& report) override;

  // For the rail.
  [[nodiscard]] uint64_t tag() const { return tag_; }
  [[nodiscard]] bool leads_to(const Neighbour& other) const { return neighbour_.get() == &other; }
  void on_fifo_message(MessageKind kind, Bytes message);

  // These are for a lane that has told the rail of its ring.
  [[nodiscard]] RingReader& inbound() { return *inbound_; }
  unsigned read_ring(size_t most_bytes);
  unsigned read_stream();

  void wake_sleeping_reader();
  void fail(const char* cause);
  unsigned poll();

 private:
  struct Address {
    uint64_t tag;
    uint64_t has_cma;
    Interface::Address cma;
  };

  // An operation is carried out as it is posted. Only telling its owner waits for the next poll.
  struct Finished {
    Completion* done;
    ucs_status_t status;
  };

  struct SharedGet {
    Errand errand;
    MutableBytes to;
    Finished own;  // the other half
    Time overdue;
  };

  void enter(State state);
  void on_message(MessageKind kind, Bytes message);
  void on_frame(Bytes frame);
  void on_bulk(Bytes message);
  void offer_ring();
  void on_ring_offer(Bytes message);
  [[nodiscard]] bool post_to_fifo(MessageKind kind, Bytes header, Bytes payload);
  [[nodiscard]] bool post_without_ring(MessageKind kind, Bytes header, Bytes payload);
  [[nodiscard]] bool post(MessageKind kind, Bytes header, Bytes payload);
  [[nodiscard]] bool has_window() const;
  void finish(Finished operation);
  void note_busy();
  unsigned complete_finished();

  // lane_get.cc
  ucs_status_t read(MutableBytes to, uint64_t from);
  [[nodiscard]] std::optional<Errand> ask_for_help(MutableBytes to, uint64_t from);
  void settle_shared_get();
  void await_helper();
  void on_errand(Bytes message);

  ShmRail& rail_;
  LaneOwner& owner_;
  const std::shared_ptr<Neighbour> neighbour_;
  const uint64_t tag_;
  uint64_t remote_tag_ = 0;
  std::optional<RingWriter> outbound_;
  std::optional<RingReader> inbound_;
  std::optional<RingWriter> offered_to_us_;  // until the FIFO has room to say that we start
  bool offer_is_due_ = true;
  Handle<uct_ep> cma_;  // null if it does not work to this peer
  std::optional<SharedGet> shared_get_;
  uint64_t errands_ = 0;
  std::vector<Finished> finished_;
  size_t finished_bytes_ = 0;
  uint64_t sent_ = 0;
  uint64_t received_ = 0;
  uint64_t completed_ = 0;
};

}  // namespace ucxft::shm
