#include "ucp_ft/selection.h"

#include <tuple>

#include "ucp_ft/timers.h"

namespace ucxft::ft {

void Selection::on_failure(const Path& path, Time now) {
  failed_ = path;
  avoid_until_ = now + kAvoidDomain;
}

bool Selection::better(const Candidate& a, const Candidate& b, Time now) const {
  const auto cost = [&](const Candidate& candidate) {
    const Path& path = *candidate.path;
    const int shared_domains = now >= avoid_until_
                                   ? 0
                                   : int{path.local_domain == failed_.local_domain} +
                                         int{path.remote_domain == failed_.remote_domain};
    // Crossing the CPU interconnect costs about half of a card's rate.
    const int64_t rate = path.far ? path.megabits / 2 : path.megabits;
    return std::tuple(candidate.stalled, path.duty, shared_domains, path.kind, -rate,
                      !path.straight, path.id);
  };
  return cost(a) < cost(b);
}

}  // namespace ucxft::ft
