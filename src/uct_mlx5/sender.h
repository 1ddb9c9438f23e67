#pragma once

#include <cstdint>

#include "common/list.h"
#include "uct_mlx5/message.h"
#include "uct_mlx5/slot_pool.h"
#include "ucxft/mlx5/send_queue.h"

namespace ucxft::mlx5 {

// A lane's send queue, with the rules for using it: how much may be outstanding, which WQEs are
// signalled, and when the doorbell rings.
class Sender final : CompletionHandler {
 public:
  static constexpr size_t kMaxInline = 220;
  static constexpr size_t kWindow = size_t{512} << 10;  // of bulk data, gets and puts
  // Every WQE yields a completion when its queue pair fails, so this is the CQ's size as well.
  static constexpr uint32_t kMaxBlocks = 511;
  static constexpr ibv_qp_cap kCapacity{
      .max_send_wr = 128, .max_send_sge = 2, .max_inline_data = kMaxInline};

  // Throws Error.
  Sender(ibv_qp* qp, PathMtu mtu, Psn first_psn, SlotPool& pool);

  // Both keep a block for the NOP that signals the tail, and the first keeps one for a grant.
  [[nodiscard]] bool has_room() const { return has_blocks(kMaxWqeBlocks + 2); }
  [[nodiscard]] bool has_room_for_grant() const { return has_blocks(2); }

  // Null if there is no room. A slot that is taken must be posted.
  [[nodiscard]] Slot* take_slot(const Slot::Use& use);

  // Each needs the room, or the slot, asked for above.
  void post_inline(Immediate immediate, Bytes header, Bytes payload) {
    const uint8_t flags = flags_of_operation(header.size() + payload.size(), false);
    posted(queue_.post_send_inline(header, payload, {flags, immediate.word()}));
  }
  void post_copy(Slot& slot, Immediate immediate, Bytes header, Bytes payload, bool signal);
  void post_gather(Slot& slot, Immediate immediate, Bytes header, uint32_t local_key);
  void post_read(Slot& slot, uint32_t local_key, RemoteMemory from);
  void post_write_inline(Bytes payload, RemoteMemory to) {
    posted(queue_.post_write_inline({to.address, to.key}, payload,
                                    {flags_of_operation(payload.size(), false)}));
  }
  void post_write_copy(Slot& slot, Bytes payload, RemoteMemory to);
  // The WRITE and a flush, which is what the slot is attached to.
  void post_write(Slot& slot, uint32_t local_key, RemoteMemory to, const FlushWord& word);
  void post_flush(Slot& slot, const FlushWord& word);
  void post_grant(Immediate immediate);

  // After each operation. The first of a burst leaves at once. The rest share a doorbell, which
  // rings at a signalled WQE or when the burst ends.
  void ring_if_due(bool more) {
    if (!tail_is_unsignalled_ || (!more && !in_burst_)) {
      queue_.ring_doorbell();
    }
    in_burst_ = in_burst_ || !more;
  }
  void end_burst() {
    in_burst_ = false;
    queue_.ring_doorbell();
  }

  // Makes sure that a completion will come for every operation.
  void signal_tail();

  // For a successful completion. False if it names no outstanding WQE.
  [[nodiscard]] bool retire(WqeIndex wqe);

  // For an error completion: notes whether the operation itself is at fault.
  void blame(WqeIndex wqe, uint8_t syndrome);

  // Completes, with `status`, whatever still holds a slot. The card must have let go of them.
  void release_all(ucs_status_t status) { queue_.abandon(status); }

  // Frees a slot that the queue has let go of, and completes its operation.
  void finish(Slot& slot, ucs_status_t status);

  // The slot of the operation that starts at `wqe`, if it has one.
  [[nodiscard]] Slot* slot_at(WqeIndex wqe) {
    return slots_.find([wqe](const Slot& slot) { return slot.wqe == wqe; });
  }

  [[nodiscard]] bool busy() const { return busy_; }
  [[nodiscard]] bool expects_completion() const { return signals_ != 0; }
  [[nodiscard]] SendQueue& queue() { return queue_; }
  [[nodiscard]] List<Slot>& slots() { return slots_; }  // in posting order

 private:
  static constexpr uint32_t kMaxWqeBlocks = blocks_for(2 + InlineHeader::segments_for(kMaxInline));
  // Completions are the failover layer's sign of progress, so they must not be far apart.
  static constexpr uint32_t kSignalEveryWqes = 16;
  static constexpr size_t kSignalEveryBytes = size_t{32} << 10;

  void on_complete(void* context, ucs_status_t status) override {
    finish(*static_cast<Slot*>(context), status);
  }

  [[nodiscard]] bool has_blocks(uint32_t blocks) const {
    // The queue keeps a block of its own for the NOP that ends an invalidation.
    return blocks <= queue_.free_blocks() && queue_.outstanding_blocks() + blocks < kMaxBlocks;
  }

  uint8_t flags_of_wqe(size_t bytes, bool signal) {
    unsignalled_bytes_ += bytes;
    if (!signal && ++unsignalled_wqes_ < kSignalEveryWqes &&
        unsignalled_bytes_ < kSignalEveryBytes) {
      return 0;
    }
    unsignalled_wqes_ = 0;
    unsignalled_bytes_ = 0;
    tail_is_unsignalled_ = false;
    ++signals_;
    return kSignaled;
  }

  uint8_t flags_of_operation(size_t bytes, bool signal) {
    tail_is_unsignalled_ = true;
    return flags_of_wqe(bytes, signal);
  }

  // No post fails: room was checked, and the window keeps the PSNs far below their limit.
  void posted(ucs_status_t /*status*/) {
    busy_ = true;
    operations_end_ = queue_.producer();
  }
  void posted(ucs_status_t status, Slot& slot, Buffer buffer);

  SendQueue queue_;
  SlotPool& pool_;
  List<Slot> slots_;
  size_t slots_held_ = 0;
  size_t window_used_ = 0;
  WqeIndex operations_end_;  // beyond it lie only grants and NOPs
  bool busy_ = false;
  bool in_burst_ = false;
  bool tail_is_unsignalled_ = false;  // no signalled WQE has followed the last operation
  uint32_t unsignalled_wqes_ = 0;
  size_t unsignalled_bytes_ = 0;
  uint32_t signals_ = 0;  // outstanding
};

}  // namespace ucxft::mlx5
