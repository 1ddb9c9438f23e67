#include "uct_mlx5/sender.h"

#include <array>

namespace ucxft::mlx5 {
namespace {

mlx5dv_qp layout_of(ibv_qp* qp) {
  mlx5dv_qp layout{};
  mlx5dv_obj object{.qp = {qp, &layout}};
  verbs::check(mlx5dv_init_obj(&object, MLX5DV_OBJ_QP), "mlx5dv_init_obj (QP)");
  return layout;
}

bool needs_no_replay(const Wqe& wqe) {
  const MessageKind kind = Immediate(wqe.immediate.value_or(0)).kind();
  return kind == MessageKind::kGrant || kind == MessageKind::kHello;
}

std::array<Sge, 1> gather(Bytes memory, uint32_t local_key) {
  return {Sge{reinterpret_cast<uintptr_t>(memory.data()), static_cast<uint32_t>(memory.size()),
              local_key}};
}

}  // namespace

Sender::Sender(ibv_qp* qp, PathMtu mtu, Psn first_psn, SlotPool& pool)
    : queue_(
          layout_of(qp),
          {.qpn = qp->qp_num, .mtu = mtu, .first_psn = first_psn, .is_bare_grant = needs_no_replay},
          *this),
      pool_(pool) {}

Slot* Sender::take_slot(const Slot::Use& use) {
  const bool fits = use.memory.empty() || window_used_ < kWindow;
  Slot* slot = fits && has_room() ? pool_.take(slots_held_) : nullptr;
  if (slot != nullptr) {
    slot->use = use;
    slot->own_fault = UCS_OK;
    slots_.push_back(*slot);
    ++slots_held_;
    window_used_ += use.memory.size();
  }
  return slot;
}

void Sender::finish(Slot& slot, ucs_status_t status) {
  Completion* done = slot.use.done;
  slot.unlink();
  --slots_held_;
  window_used_ -= slot.use.memory.size();
  pool_.give_back(slot);
  if (done != nullptr) {
    done->complete(status);
  }
}

void Sender::post_copy(Slot& slot, Immediate immediate, Bytes header, Bytes payload, bool signal) {
  const Bytes message(slot.buffer, copy_bytes(copy_bytes(slot.buffer, header), payload));
  const PostOptions options{flags_of_operation(message.size(), signal), immediate.word()};
  posted(queue_.post_send({}, gather(message, slot.local_key), options), slot, Buffer::kBounce);
}

void Sender::post_gather(Slot& slot, Immediate immediate, Bytes header, uint32_t local_key) {
  const PostOptions options{flags_of_operation(0, true), immediate.word()};
  posted(queue_.post_send(header, gather(slot.use.memory, local_key), options), slot,
         Buffer::kUser);
}

void Sender::post_read(Slot& slot, uint32_t local_key, RemoteMemory from) {
  posted(queue_.post_read({from.address, from.key}, gather(slot.use.memory, local_key),
                          flags_of_operation(0, true)),
         slot, Buffer::kUser);
}

void Sender::post_write_copy(Slot& slot, Bytes payload, RemoteMemory to) {
  const Bytes copy(slot.buffer, copy_bytes(slot.buffer, payload));
  posted(queue_.post_write({to.address, to.key}, gather(copy, slot.local_key),
                           {flags_of_operation(copy.size(), false)}),
         slot, Buffer::kBounce);
}

void Sender::post_write(Slot& slot, uint32_t local_key, RemoteMemory to, const FlushWord& word) {
  posted(queue_.post_write({to.address, to.key}, gather(slot.use.memory, local_key)));
  const WqeIndex write = queue_.last_posted();
  post_flush(slot, word);
  slot.wqe = write;
}

void Sender::post_flush(Slot& slot, const FlushWord& word) {
  posted(queue_.post_read({word.address, word.key},
                          gather(Bytes(slot.buffer, sizeof(uint64_t)), slot.local_key),
                          flags_of_operation(0, true)),
         slot, Buffer::kBounce);
}

void Sender::post_grant(Immediate immediate) {
  static_cast<void>(queue_.post_send_inline({}, {}, {flags_of_wqe(0, false), immediate.word()}));
}

void Sender::posted(ucs_status_t status, Slot& slot, Buffer buffer) {
  posted(status);
  slot.wqe = queue_.last_posted();
  queue_.attach(&slot, buffer);
}

void Sender::signal_tail() {
  if (tail_is_unsignalled_) {
    static_cast<void>(queue_.post_nop(flags_of_wqe(0, true)));
    queue_.ring_doorbell();
  }
}

bool Sender::retire(WqeIndex wqe) {
  if (queue_.retire(wqe) != UCS_OK) {
    return false;
  }
  --signals_;
  busy_ = busy_ && operations_end_.after(queue_.consumer());
  return true;
}

void Sender::blame(WqeIndex wqe, uint8_t syndrome) {
  if (syndrome != MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR &&
      syndrome != MLX5_CQE_SYNDROME_LOCAL_PROT_ERR &&
      syndrome != MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR) {
    return;
  }
  Slot* slot = slot_at(wqe);
  // A frame, a copied put or a flush names none of the caller's memory, and must not be dropped.
  if (slot != nullptr && !slot->use.memory.empty()) {
    slot->own_fault = UCS_ERR_INVALID_ADDR;
  }
}

}  // namespace ucxft::mlx5
