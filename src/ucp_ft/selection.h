#pragma once

#include "common/clock.h"
#include "ucp_ft/path.h"

namespace ucxft::ft {

// Decides which of a peer's connected lanes carry its traffic.
class Selection {
 public:
  struct Candidate {
    const Path* path;
    bool stalled;
  };

  void on_failure(const Path& path, Time now);

  // A working lane first, then by duty, then one outside the failure domain that has just failed,
  // then RDMA, then speed and locality.
  [[nodiscard]] bool better(const Candidate& a, const Candidate& b, Time now) const;

  // Whether `path` is of the same class as `best`, and so may carry bulk data too.
  [[nodiscard]] static bool is_beside(const Path& path, const Path& best) {
    return path.kind == best.kind && path.duty <= best.duty;
  }

  // Such a path would only delay a transfer's last piece.
  [[nodiscard]] static bool is_far_slower(const Path& path, const Path& other) {
    return uint64_t{path.megabits} * 8 < other.megabits;
  }

  // When the ranking changes by itself.
  [[nodiscard]] Time deadline(Time now) const { return now < avoid_until_ ? avoid_until_ : kNever; }

 private:
  Path failed_;
  Time avoid_until_;
};

}  // namespace ucxft::ft
