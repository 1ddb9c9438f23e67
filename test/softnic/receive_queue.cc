#include "softnic/receive_queue.h"

#include "softnic/doorbell.h"

namespace softnic {

std::optional<ReceiveWqe> ReceiveQueue::take() {
  if (setup_.entries == 0 ||
      taken_ == static_cast<uint16_t>(read_record(setup_.record, MLX5_RCV_DBR))) {
    return std::nullopt;
  }
  ++taken_;
  ReceiveWqe wqe{.counter = next_};
  const uint64_t start = setup_.buffer + uint64_t{next_ % setup_.entries} * setup_.stride;
  std::span pointers(reinterpret_cast<const mlx5_wqe_data_seg*>(start),
                     setup_.stride / sizeof(mlx5_wqe_data_seg));
  if (setup_.shared) {
    next_ = be16toh(reinterpret_cast<const mlx5_wqe_srq_next_seg*>(start)->next_wqe_index);
    pointers = pointers.subspan(1);
  } else {
    ++next_;
  }
  for (const mlx5_wqe_data_seg& pointer : pointers) {
    if (be32toh(pointer.lkey) == MLX5_INVALID_LKEY) {
      break;
    }
    wqe.segments.push_back(Segment::from(pointer));
  }
  return wqe;
}

}  // namespace softnic
