#include "uct_shm/rail.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "common/random.h"
#include "uct_shm/memory.h"

namespace ucxft::shm {
namespace {

constexpr Duration kRollCallPeriod = std::chrono::milliseconds(500);

// Each costs every poll a load.
constexpr unsigned kMostRings = 32;
constexpr unsigned kPollsPerFifoPoll = 4;

constexpr size_t kFifoSize = 256;
constexpr size_t kFifoElement = 128;
constexpr size_t kSegment = kMaxFrame + 64;  // with the tag, in whole cache lines
static_assert(sizeof(BulkHeader) + kMaxBulk <= kMaxFrame);

// Otherwise a ring's first lap would take a page fault every few messages.
std::unique_ptr<SharedMemory> with_pages(std::unique_ptr<SharedMemory> ring) {
  if (ring) {
    madvise(ring->memory.data(), ring->memory.size(), MADV_POPULATE_WRITE);
  }
  return ring;
}

}  // namespace

// A sender assumes that the receiver's FIFO is like its own, so the sizes are not the user's to
// set. No message outlives its handler, so one more buffer than the FIFO has elements is enough.
ShmRail::ShmRail(std::shared_ptr<const Domain> segments, const Domain* cma, RailOwner& owner,
                 Poller& poller)
    : owner_(owner),
      poller_(poller),
      segments_(std::move(segments)),
      fifo_(*segments_, {{"MM_FIFO_SIZE", std::to_string(kFifoSize)},
                         {"MM_FIFO_ELEM_SIZE", std::to_string(kFifoElement)},
                         {"MM_SEG_SIZE", std::to_string(kSegment)},
                         {"MM_RX_BUFS_GROW", std::to_string(kFifoSize + 1)}}),
      scope_(segments_->scope()) {
  if (cma != nullptr) {
    cma_.emplace(*cma);
  }
  listen<kFrame>();
  listen<kBulk>();
  listen<kControl>();
  listen<kRingOffer>();
  listen<kRingStart>();
  listen<kWakeUp>();
  check(uct_iface_event_fd_get(fifo_.get(), &event_fd_), "uct_iface_event_fd_get");
  // Only arming clears the descriptor, and a worker that is being polled must stay unarmed.
  poller_.add(event_fd_, *this, EPOLLIN | EPOLLET);
}

ShmRail::~ShmRail() { poller_.remove(event_fd_, *this); }

template <MessageKind kKind>
void ShmRail::listen() {
  const auto handler = [](void* rail, void* data, size_t length, unsigned /*flags*/) {
    static_cast<ShmRail*>(rail)->receive<kKind>({static_cast<const std::byte*>(data), length});
    return UCS_OK;
  };
  check(uct_iface_set_am_handler(fifo_.get(), kKind, handler, this, 0), "uct_iface_set_am_handler");
}

template <MessageKind kKind>
void ShmRail::receive(Bytes message) {
  uint64_t tag = 0;
  if (!take(message, tag)) {
    return;
  }
  if constexpr (kKind == kControl) {
    drain_rings();
    owner_.on_control(*this, message);
  } else if (ShmLane* lane = index_of(tag) < lanes_.size() ? lanes_[index_of(tag)] : nullptr;
             lane != nullptr && lane->tag() == tag) {
    lane->on_fifo_message(kKind, message);
  }
}

RailAddress ShmRail::address() const {
  return std::bit_cast<RailAddress>(Address{presence_.id(), scope_, fifo_.address()});
}

// A rail that is gone counts as reachable, so that its refusals say what has become of it.
Reach ShmRail::reach(const RailAddress& remote, bool same_host) const {
  const auto address = std::bit_cast<Address>(remote);
  const bool reachable = same_host && address.scope == scope_ &&
                         (fifo_.reaches(address.fifo) || presence_.is_gone(address.id));
  return reachable ? Reach::kSameSubnet : Reach::kNone;
}

// Null if it is gone or cannot be reached.
std::shared_ptr<Neighbour> ShmRail::neighbour_at(const Address& address) {
  if (address.scope != scope_ || notice_if_gone(address.id)) {
    return nullptr;
  }
  if (const auto known = neighbours_.find(address.id); known != neighbours_.end()) {
    return known->second;
  }
  Handle<uct_ep> endpoint = fifo_.connect(address.fifo);
  if (!endpoint) {
    return nullptr;
  }
  return neighbours_[address.id] =
             std::make_shared<Neighbour>(address.id, std::move(endpoint), fifo_.limits());
}

bool ShmRail::notice_if_gone(uint64_t id) {
  if (!presence_.is_gone(id)) {
    return false;
  }
  rings_taken_ -= unclaimed_rings_.erase(id);
  if (const auto known = neighbours_.extract(id)) {
    for (ShmLane* lane : lanes_) {
      if (lane != nullptr && lane->leads_to(*known.mapped())) {
        lane->fail("the peer is gone");
      }
    }
  }
  return true;
}

void ShmRail::send_control(const RailAddress& to, Bytes message, bool /*full_size*/) {
  const auto address = std::bit_cast<Address>(to);
  if (const auto neighbour = neighbour_at(address)) {
    static_cast<void>(neighbour->send(kControl, 0, message, {}));
  } else if (presence_.is_gone(address.id)) {
    refused_.emplace_back(message.begin(), message.end());
  }
}

void ShmRail::knock(const RailAddress& to, Bytes message) {
  const bool gone = presence_.is_gone(std::bit_cast<Address>(to).id);
  owner_.on_finding(message, gone ? Finding::kClosed : Finding::kAnswered);
}

std::unique_ptr<Lane> ShmRail::create_lane(const LaneSpec& spec, LaneOwner& owner) {
  const auto address = std::bit_cast<Address>(spec.remote_rail);
  std::shared_ptr<Neighbour> neighbour = neighbour_at(address);
  if (!neighbour) {
    throw Error(UCS_ERR_UNREACHABLE, "the peer is gone, or its shared memory cannot be mapped");
  }
  return std::make_unique<ShmLane>(*this, std::move(neighbour), owner);
}

// The random half keeps what was meant for a destroyed lane from the next one in its place.
uint64_t ShmRail::add(ShmLane& lane) {
  const size_t index = std::ranges::find(lanes_, nullptr) - lanes_.begin();
  lanes_.resize(std::max(lanes_.size(), index + 1));
  lanes_[index] = &lane;
  return (random_u64() | 1) << 32 | index;
}

void ShmRail::remove(ShmLane& lane, const Neighbour& neighbour, std::optional<RingReader> inbound) {
  lanes_[index_of(lane.tag())] = nullptr;
  const bool was_started = std::erase(ring_readers_, &lane) != 0;
  if (inbound && !was_started && neighbours_.contains(neighbour.id())) {
    unclaimed_rings_.emplace(neighbour.id(), std::move(*inbound));
  } else if (inbound) {
    --rings_taken_;
  }
}

std::unique_ptr<SharedMemory> ShmRail::take_ring() {
  auto ring =
      rings_taken_ < kMostRings ? allocate(segments_, nullptr, sizeof(RingMemory)) : nullptr;
  rings_taken_ += ring ? 1 : 0;
  return with_pages(std::move(ring));
}

void ShmRail::poll_ring_of(ShmLane& lane) {
  if (std::ranges::count(ring_readers_, &lane) == 0) {
    ring_readers_.push_back(&lane);
  }
}

// The key of a process that is gone may name some other file by now.
std::unique_ptr<SharedMemory> ShmRail::map_ring(const Neighbour& owner, Bytes key,
                                                uint64_t address) const {
  return is_gone(owner) ? nullptr
                        : with_pages(attach(*segments_, key, address, sizeof(RingMemory)));
}

void ShmRail::drain_rings() {
  for (ShmLane* lane : ring_readers_) {
    lane->read_ring(RingMemory::kCapacity);
  }
}

// A write pays for no fence, and so may have missed its reader's request. This cannot.
void ShmRail::wake_sleeping_readers() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  while (ShmLane* lane = written_.pop_front()) {
    lane->wake_sleeping_reader();
  }
}

unsigned ShmRail::poll() {
  // Looking for a second message costs a cache miss, which a lone one must not wait for.
  unsigned handled = 0;
  for (ShmLane* lane : ring_readers_) {
    handled += lane->inbound().empty() ? 0 : streaming_ ? lane->read_stream() : lane->read_ring(1);
  }
  streaming_ = handled > 0;
  // The FIFO is quiet once there are rings, and dearer to look at.
  if (ring_readers_.empty() || ++fifo_skips_ % kPollsPerFifoPoll == 0) {
    handled += poll_fifo();
  }
  return polled_.empty() && refused_.empty() ? handled : handled + follow_up();
}

unsigned ShmRail::poll_fifo() {
  const unsigned handled = uct_iface_progress(fifo_.get());
  fifo_skips_ = handled > 0 ? kPollsPerFifoPoll - 1 : 0;
  return handled;
}

[[gnu::noinline]] unsigned ShmRail::follow_up() {
  unsigned handled = 0;
  // A sender that took its buffer back while we read it must be heard before the read completes.
  if (std::exchange(has_read_, false)) {
    handled += poll_fifo();
    drain_rings();
  }
  polled_.for_each([&handled](ShmLane& lane) { handled += lane.poll(); });
  if (!refused_.empty()) [[unlikely]] {
    for (const auto& message : std::exchange(refused_, {})) {
      owner_.on_refused(message);
      ++handled;
    }
  }
  return handled;
}

bool ShmRail::drain() {
  unsigned count = 1;
  for (size_t handled = 0; handled < kFifoSize && count > 0; handled += count) {
    count = uct_iface_progress(fifo_.get());
  }
  drain_rings();
  return count > 0 || arm_fifo();  // Only this sees a message that has been begun.
}

Time ShmRail::tick(Time now) {
  wake_sleeping_readers();
  fifo_skips_ = kPollsPerFifoPoll - 1;
  if (now >= next_roll_call_) {
    next_roll_call_ = now + kRollCallPeriod;
    for (auto next = neighbours_.begin(); next != neighbours_.end();) {
      notice_if_gone((next++)->first);
    }
  }
  // Nothing signals that a FIFO or a ring has room again.
  if (std::exchange(starved_, false)) {
    return now;
  }
  return neighbours_.empty() ? kNever : next_roll_call_;
}

// The first attempt fails if it only clears the signal that ended the last sleep.
bool ShmRail::arm_fifo() {
  for (int attempt = 0; attempt < 2; ++attempt) {
    if (uct_iface_event_arm(fifo_.get(), UCT_EVENT_RECV) == UCS_OK) {
      return true;
    }
  }
  return false;
}

bool ShmRail::arm() {
  wake_sleeping_readers();
  fifo_skips_ = kPollsPerFifoPoll - 1;
  return std::ranges::all_of(ring_readers_, [](ShmLane* lane) { return lane->inbound().arm(); }) &&
         polled_.empty() && refused_.empty() && arm_fifo();
}

// The signal has done its work by waking the Poller. The messages are left for poll().
unsigned ShmRail::on_ready(uint32_t /*events*/) { return 0; }

}  // namespace ucxft::shm
