#include "ucp/handover.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace ucxft {
namespace {

bool membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0) == 0; }

}  // namespace

Handover::Handover(bool shared)
    : careful_(shared || !membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)) {}

void Handover::lock_carefully() {
  owners_.lock();
  enter(std::memory_order_seq_cst);
}

void Handover::take_back() {
  const std::lock_guard hold(keeping_);
  keeper_wants_ = false;
  watchdog_.wake_at(Clock::now() + Watchdog::kLongLeash);
}

bool Handover::take_over() {
  if (depth_ != 0) {
    return false;
  }
  if (!keeper_wants_.exchange(true)) {
    if ((!careful_ && !membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) || depth_ != 0) {
      keeper_wants_ = false;
      return false;
    }
  }
  return true;
}

}  // namespace ucxft
