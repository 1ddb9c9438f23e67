#include "uct_mlx5/slot_pool.h"

#include <utility>

#include "common/log.h"
#include "uct_mlx5/message.h"

namespace ucxft::mlx5 {

SlotPool::Chunk::Chunk(const verbs::Card& card) : buffers(card, kChunkSlots, kBufferSize) {
  for (size_t index = 0; index < kChunkSlots; ++index) {
    slots[index].buffer = buffers[index];
    slots[index].local_key = buffers.local_key();
  }
}

SlotPool::SlotPool(const verbs::Card& card) : card_(card) { grow(); }

void SlotPool::grow() {
  chunks_.push_back(std::make_unique<Chunk>(card_));
  free_.reserve(chunks_.size() * kChunkSlots);
  for (Slot& slot : chunks_.back()->slots) {
    free_.push_back(&slot);
  }
}

bool SlotPool::try_to_grow() {
  try {
    grow();
    return true;
  } catch (const Error& error) {
    if (!std::exchange(warned_, true)) {
      UCXFT_WARN("%s: sends wait for buffers: %s", card_.name().c_str(), error.what());
    }
    return false;
  }
}

}  // namespace ucxft::mlx5
