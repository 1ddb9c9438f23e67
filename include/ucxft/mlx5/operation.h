#pragma once

#include <ucs/type/status.h>

#include <cstdint>
#include <functional>

#include "ucxft/mlx5/wqe.h"

namespace ucxft::mlx5 {

enum class OperationKind : uint8_t {
  kAmShort,  // A SEND that is all inline.
  kAmBcopy,  // A SEND from a bounce buffer: one attached with Buffer::kBounce.
  kAmZcopy,  // Any other SEND from a gather list.
  kPut,
  kGet,
  kAtomic,
  kFlush,
};

// What a purge reports: all that is needed to post an operation again.
struct Operation {
  OperationKind kind = OperationKind::kFlush;
  Wqe wqe;                       // Empty for a flush.
  void* context = nullptr;       // What the owner attached, if anything.
  uint32_t delivered_bytes = 0;  // Of a put. They must not be written again.
  bool result_lost = false;      // An atomic that has executed. It must not run again.
};

// UCS_OK: the caller now owns the operation, and its context will not be completed.
// Anything else: the queue completes the context with that status.
using PurgeCallback = std::function<ucs_status_t(const Operation&)>;

// Tells which WQEs carry nothing but credits. They need no replay, as credits are cumulative.
using GrantPredicate = bool (*)(const Wqe&);

[[nodiscard]] inline bool is_empty_send_with_immediate(const Wqe& wqe) {
  return wqe.opcode == Opcode::kSendImmediate && wqe.length == 0;
}

// Hears of the end of each operation or flush that has a context attached, once.
class CompletionHandler {
 public:
  // May post to the queue, but not destroy it.
  virtual void on_complete(void* context, ucs_status_t status) = 0;

 protected:
  ~CompletionHandler() = default;
};

}  // namespace ucxft::mlx5
