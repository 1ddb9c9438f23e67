#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "common/lane.h"
#include "common/list.h"
#include "uct_verbs/pinned_buffers.h"
#include "ucxft/mlx5/sequence.h"

namespace ucxft::mlx5 {

// What a WQE that is not all inline holds until the card is done with it.
struct Slot : Link<> {
  struct Use {
    ucxft::Operation::Kind kind = ucxft::Operation::Kind::kFrame;
    Bytes memory;                // the caller's; it counts against the lane's window
    Completion* done = nullptr;  // hears when the slot is released
    uint64_t ring_position = 0;  // in `sw` mode: the replay ring's tail when it was posted
  };

  std::byte* buffer = nullptr;  // kBufferSize bytes
  uint32_t local_key = 0;
  Use use;
  WqeIndex wqe;  // the operation's first
  ucs_status_t own_fault = UCS_OK;
};

// A rail's slots. It grows on demand, so that lanes that are stuck or held cannot starve the rest.
class SlotPool {
 public:
  // Throws Error.
  explicit SlotPool(const verbs::Card& card);

  // For a lane that has `held` slots already. Null if it must wait for one of those.
  [[nodiscard]] Slot* take(size_t held) {
    const size_t share = taken_ < kPlenty ? kShare : kScarceShare;
    if (held >= share || (free_.empty() && !try_to_grow())) {
      return nullptr;
    }
    ++taken_;
    Slot* slot = free_.back();
    free_.pop_back();
    return slot;
  }

  void give_back(Slot& slot) {
    --taken_;
    free_.push_back(&slot);
  }

 private:
  static constexpr size_t kShare = 128;
  static constexpr size_t kPlenty = 1024;  // with this many taken, each lane's share shrinks
  static constexpr size_t kScarceShare = 8;
  static constexpr size_t kChunkSlots = 64;

  struct Chunk {
    explicit Chunk(const verbs::Card& card);

    verbs::PinnedBuffers buffers;
    std::array<Slot, kChunkSlots> slots;
  };

  void grow();
  [[gnu::cold]] bool try_to_grow();

  const verbs::Card& card_;
  std::vector<std::unique_ptr<Chunk>> chunks_;
  std::vector<Slot*> free_;  // a stack, so that the buffers in use stay in the CPU's cache
  size_t taken_ = 0;
  bool warned_ = false;
};

}  // namespace ucxft::mlx5
