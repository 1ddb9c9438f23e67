#pragma once

#include <infiniband/verbs.h>
#include <ucs/type/status.h>

#include <optional>

#include "ucxft/mlx5/send_queue.h"
#include "ucxft/mlx5/sequence.h"
#include "ucxft/mlx5/token.h"

namespace ucxft::mlx5 {

// The PSN that `qp` expects next, or nothing if the card does not answer.
[[nodiscard]] std::optional<Psn> query_next_expected_psn(ibv_qp* qp);

// Makes sure that an RC queue pair can deliver and receive nothing more. It never blocks and polls
// no queue itself, since CQs and async events are shared: the owner passes on what concerns `qp`.
class Invalidation {
 public:
  Invalidation(ibv_qp* qp, SendQueue& queue) : qp_(qp), queue_(queue) {}

  // Holds the queue, moves the queue pair to error and posts the signalled NOP. After an error the
  // queue is still held, and start() may be tried again.
  [[nodiscard]] ucs_status_t start();

  // For each send completion of the queue pair, successful or not.
  void on_send_completion(WqeIndex wqe_counter);

  // For IBV_EVENT_QP_LAST_WQE_REACHED. It may come before start(), if the card saw the error first.
  void on_last_wqe_reached() { last_wqe_reached_ = true; }

  // UCS_INPROGRESS until the card has let go of the queue pair, then UCS_OK.
  [[nodiscard]] ucs_status_t poll() const;

  // Call once poll() is UCS_OK and the receive CQ has been emptied after that. The token has no PSN
  // if the card does not answer, or if the owner has given up on a dead card before that point.
  [[nodiscard]] RxToken read_token(MessageCount messages_received) const;

 private:
  ibv_qp* qp_;
  SendQueue& queue_;
  std::optional<WqeIndex> nop_;
  bool nop_completed_ = false;
  bool last_wqe_reached_ = false;
};

}  // namespace ucxft::mlx5
