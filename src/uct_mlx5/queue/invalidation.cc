#include "ucxft/mlx5/invalidation.h"

namespace ucxft::mlx5 {

std::optional<Psn> query_next_expected_psn(ibv_qp* qp) {
  ibv_qp_attr attr;
  ibv_qp_init_attr init_attr;
  if (ibv_query_qp(qp, &attr, IBV_QP_RQ_PSN, &init_attr) != 0) {
    return std::nullopt;
  }
  return Psn(attr.rq_psn);
}

ucs_status_t Invalidation::start() {
  if (nop_) {
    return UCS_OK;
  }
  queue_.hold();
  ibv_qp_attr attr{.qp_state = IBV_QPS_ERR, .path_mtu = IBV_MTU_256};  // The mask omits the MTU.
  if (ibv_modify_qp(qp_, &attr, IBV_QP_STATE) != 0) {
    return UCS_ERR_IO_ERROR;
  }
  // An idle queue pair yields no completion by itself, and this one comes after all the others.
  const ucs_status_t status = queue_.post_final_nop();
  if (status == UCS_OK) {
    nop_ = queue_.last_posted();
  }
  return status;
}

void Invalidation::on_send_completion(WqeIndex wqe_counter) {
  nop_completed_ |= nop_ == wqe_counter;
}

ucs_status_t Invalidation::poll() const {
  return nop_completed_ && (qp_->srq == nullptr || last_wqe_reached_) ? UCS_OK : UCS_INPROGRESS;
}

RxToken Invalidation::read_token(MessageCount messages_received) const {
  return {poll() == UCS_OK ? query_next_expected_psn(qp_) : std::nullopt, messages_received};
}

}  // namespace ucxft::mlx5
