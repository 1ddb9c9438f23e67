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

  // A working lane first, then one outside the failure domain that has just failed, then RDMA,
  // then speed and locality.
  [[nodiscard]] bool better(const Candidate& a, const Candidate& b, Time now) const;

  // Whether `path` helps `best` with bulk data. A far slower one would only delay the last piece.
  [[nodiscard]] static bool shares_bulk(const Path& path, const Path& best);

  // When the ranking changes by itself.
  [[nodiscard]] Time deadline(Time now) const { return now < avoid_until_ ? avoid_until_ : kNever; }

 private:
  Path failed_;
  Time avoid_until_;
};

}  // namespace ucxft::ft
