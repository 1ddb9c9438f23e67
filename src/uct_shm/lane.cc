#include "uct_shm/lane.h"

#include <bit>
#include <utility>

#include "uct_shm/rail.h"

namespace ucxft::shm {
namespace {

// Copied between two polls, so that a long transfer does not hold up everything else.
constexpr size_t kWindow = size_t{1} << 20;

// Two copies through the FIFO overlap, and cma must pin each page: they win while the cache holds.
constexpr size_t kEagerLimit = size_t{256} << 10;
// A frame costs little here, so a few may go alone and need not wait for a progress.
constexpr ChannelTraits kWithoutCma{
    .eager_limit = kEagerLimit, .max_bulk = kMaxBulk, .lone_frames = 8};

// Most pairs of a large job exchange a few messages only, and are not worth a ring.
constexpr uint64_t kMessagesBeforeRing = 32;

// A stream is read in slices, and must not keep one poll from the other lanes for long.
constexpr size_t kSlice = size_t{1} << 10;
constexpr unsigned kSlicesPerPoll = 32;

}  // namespace

ShmLane::ShmLane(ShmRail& rail, std::shared_ptr<Neighbour> neighbour, LaneOwner& owner)
    : Lane(kWithoutCma),
      rail_(rail),
      owner_(owner),
      neighbour_(std::move(neighbour)),
      tag_(rail.add(*this)) {}

ShmLane::~ShmLane() {
  await_helper();
  rail_.remove(*this, *neighbour_, std::move(inbound_));
  wake_sleeping_reader();
  for (const Finished& operation : finished_) {
    operation.done->complete(UCS_ERR_CANCELED);
  }
}

LaneAddress ShmLane::address() const {
  const auto& cma = rail_.cma();
  return std::bit_cast<LaneAddress>(cma ? Address{tag_, 1, cma->address()} : Address{tag_});
}

// The addresses came through the two FIFOs, which has shown that they work.
void ShmLane::connect(const LaneAddress& remote) {
  const auto address = std::bit_cast<Address>(remote);
  if (address.tag == 0) {
    fail("malformed lane address");
  }
  if (state_ != State::kConnecting) {
    return;
  }
  remote_tag_ = address.tag;
  if (rail_.cma() && address.has_cma != 0) {
    cma_ = rail_.cma()->connect(address.cma);
  }
  if (cma_) {
    ChannelTraits with_cma = kWithoutCma;
    with_cma.max_get = kWindow;
    set_traits(with_cma);
  }
  enter(State::kConnected);
}

void ShmLane::enter(State state) {
  state_ = state;
  owner_.on_lane_event();
}

[[gnu::cold, gnu::noinline]] void ShmLane::fail(const char* cause) {
  if (state_ <= State::kConnected) {
    cause_ = cause;
    enter(State::kBroken);
  }
}

bool ShmLane::post_to_fifo(MessageKind kind, Bytes header, Bytes payload) {
  const ucs_status_t status = neighbour_->send(kind, remote_tag_, header, payload);
  if (status == UCS_ERR_NO_RESOURCE) {
    rail_.on_full();
  } else if (status != UCS_OK) {
    fail(ucs_status_string(status));
  }
  return status == UCS_OK;
}

[[gnu::always_inline]] inline bool ShmLane::post(MessageKind kind, Bytes header, Bytes payload) {
  if (state_ != State::kConnected) [[unlikely]] {
    return false;
  }
  if (!outbound_) [[unlikely]] {
    return post_without_ring(kind, header, payload);
  }
  if (!outbound_->write(kind, header, payload)) [[unlikely]] {
    rail_.on_full();
    return false;
  }
  ++sent_;
  rail_.note_written(*this);
  if (outbound_->reader_sleeps()) [[unlikely]] {
    wake_sleeping_reader();
  }
  return true;
}

[[gnu::noinline]] bool ShmLane::post_without_ring(MessageKind kind, Bytes header, Bytes payload) {
  if (!post_to_fifo(kind, header, payload)) {
    return false;
  }
  ++sent_;
  if (offered_to_us_ && post_to_fifo(kRingStart, {}, {})) {
    outbound_.emplace(std::move(*offered_to_us_));
    offered_to_us_.reset();
  }
  return true;
}

[[gnu::noinline]] void ShmLane::wake_sleeping_reader() {
  if (outbound_ && outbound_->reader_sleeps() && outbound_->claim_wakeup()) {
    // A full FIFO wakes it too.
    static_cast<void>(neighbour_->send(kWakeUp, remote_tag_, {}, {}));
  }
}

bool ShmLane::send(Bytes header, Bytes payload, bool /*more*/) {
  return post(kFrame, header, payload);
}

bool ShmLane::has_room_for(size_t bytes) {
  if (outbound_ && !outbound_->has_room_for(bytes)) {
    rail_.on_full();
    return false;
  }
  return true;
}

bool ShmLane::has_window() const {
  return state_ == State::kConnected && finished_bytes_ < kWindow;
}

bool ShmLane::send_bulk(const BulkHeader& header, const std::byte* data,
                        const Registration* /*registration*/, Completion& done) {
  if (!has_window() || !post(kBulk, bytes_of(header), {data, header.length})) {
    return false;
  }
  finished_bytes_ += header.length;
  finish({&done, UCS_OK});
  return true;
}

void ShmLane::finish(Finished operation) {
  finished_.push_back(operation);
  if (finished_.size() == 1) {
    note_busy();
  }
}

void ShmLane::note_busy() {
  rail_.poll_soon(*this);
  owner_.on_lane_event();
}

unsigned ShmLane::complete_finished() {
  const size_t count = finished_.size();
  for (const Finished& operation : finished_) {
    operation.done->complete(operation.status);
  }
  finished_.clear();
  finished_bytes_ = 0;
  completed_ += count;
  return count;
}

void ShmLane::offer_ring() {
  if (!inbound_) {
    std::unique_ptr<SharedMemory> allocation = rail_.take_ring();
    if (!allocation) {
      offer_is_due_ = false;
      return;
    }
    inbound_.emplace(std::move(allocation), tag_);
  }
  const SharedMemory& allocation = inbound_->allocation();
  offer_is_due_ = !post_to_fifo(
      kRingOffer, bytes_of(reinterpret_cast<uint64_t>(allocation.memory.data())), allocation.key);
}

// A ring that cannot be mapped is simply never started.
void ShmLane::on_ring_offer(Bytes message) {
  uint64_t address = 0;
  if (outbound_ || !take(message, address)) {
    return;
  }
  if (std::unique_ptr<SharedMemory> mapping = rail_.map_ring(*neighbour_, message, address)) {
    if (offered_to_us_.emplace(std::move(mapping)).tag() != remote_tag_) {
      offered_to_us_.reset();
    }
  }
}

void ShmLane::on_fifo_message(MessageKind kind, Bytes message) {
  if (kind == kRingOffer) {
    on_ring_offer(message);
  } else if (kind == kRingStart && inbound_) {
    rail_.poll_ring_of(*this);
  } else if (kind != kWakeUp) {
    on_message(kind, message);
    if (received_ >= kMessagesBeforeRing && offer_is_due_ && state_ == State::kConnected) {
      offer_ring();
    }
  }
}

unsigned ShmLane::read_ring(size_t most_bytes) {
  unsigned count = 0;
  for (size_t bytes = 0; bytes < most_bytes; ++count) {
    const size_t room =
        inbound_->read([this](MessageKind kind, Bytes message) { on_message(kind, message); });
    if (room == 0) {
      break;
    }
    bytes += room;
  }
  return count;
}

// It stops where the stream runs ahead of its receives, as the rest would be copied twice.
unsigned ShmLane::read_stream() {
  const size_t unexpected = owner_.unexpected_bytes();
  unsigned count = 0;
  for (unsigned slice = 0; slice < kSlicesPerPoll; ++slice) {
    count += read_ring(kSlice);
    if (inbound_->empty() || owner_.unexpected_bytes() != unexpected) {
      break;
    }
  }
  return count;
}

[[gnu::always_inline]] inline void ShmLane::on_message(MessageKind kind, Bytes message) {
  if (kind == kFrame) [[likely]] {
    on_frame(message);
  } else if (kind == kBulk) {
    on_bulk(message);
  } else if (kind == kErrand) {
    on_errand(message);
  } else {
    fail("malformed message");
  }
}

[[gnu::always_inline]] inline void ShmLane::on_frame(Bytes frame) {
  if (frame.empty() || frame.size() > kMaxFrame) [[unlikely]] {
    fail("frame of a wrong length");
    return;
  }
  ++received_;
  owner_.on_frame(frame);
}

[[gnu::noinline]] void ShmLane::on_bulk(Bytes message) {
  BulkHeader header{};
  if (!take(message, header) || header.length != message.size()) [[unlikely]] {
    fail("bulk data of a wrong length");
    return;
  }
  ++received_;
  if (std::byte* target = owner_.bulk_target(header)) {
    copy_bytes(target, message);
  }
  owner_.on_bulk_placed(header);
}

unsigned ShmLane::poll() {
  unsigned handled = complete_finished();
  if (shared_get_) {
    settle_shared_get();
  }
  if (state_ == State::kInvalidating && rail_.drain()) {
    enter(State::kInvalidated);
    ++handled;
  }
  if (finished_.empty() && !shared_get_ && state_ != State::kInvalidating) {
    Link<>::unlink();
  }
  return handled;
}

LaneProgress ShmLane::progress() const {
  return {!finished_.empty() || shared_get_, sent_, received_, sent_ + completed_, received_};
}

void ShmLane::invalidate() {
  if (state_ < State::kInvalidating) {
    await_helper();
    rail_.poll_soon(*this);
    enter(State::kInvalidating);
  }
}

void ShmLane::abandon() {
  if (state_ != State::kInvalidated) {
    await_helper();
    enter(State::kInvalidated);
  }
}

ucs_status_t ShmLane::purge(const RxToken& /*token*/, const PurgeCallback& /*report*/) {
  complete_finished();
  return UCS_OK;
}

}  // namespace ucxft::shm
