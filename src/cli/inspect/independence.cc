#include "independence.h"

#include <map>

#include "address.h"
#include "host_checks.h"

namespace ucxft::inspect {
namespace {

using Groups = std::map<const Rail*, const Rail*>;  // each rail's representative

Groups group(const Host& host, Relation related) {
  Groups groups;
  for (const Rail& rail : host.rails) {
    if (!rail.usable()) {
      continue;
    }
    std::set<const Rail*> merged;
    for (const auto& [other, representative] : groups) {
      if (related(rail, *other)) {
        merged.insert(representative);
      }
    }
    for (auto& [other, representative] : groups) {
      representative = merged.contains(representative) ? &rail : representative;
    }
    groups[&rail] = &rail;
  }
  return groups;
}

// A largest set of edges with no end in common.
class Matching {
 public:
  void add(const Rail* near, const Rail* far) { edges_[near].insert(far); }

  unsigned size() {
    for (const auto& [near, ends] : edges_) {
      std::set<const Rail*> tried;
      place(near, tried);
    }
    return taken_.size();
  }

 private:
  bool place(const Rail* near, std::set<const Rail*>& tried) {
    for (const Rail* far : edges_.at(near)) {
      if (tried.insert(far).second && (!taken_.contains(far) || place(taken_[far], tried))) {
        taken_[far] = near;
        return true;
      }
    }
    return false;
  }

  std::map<const Rail*, std::set<const Rail*>> edges_;
  std::map<const Rail*, const Rail*> taken_;
};

}  // namespace

bool share_cable(const Rail& one, const Rail& other) { return one.connector == other.connector; }

bool share_card(const Rail& one, const Rail& other) {
  return one.failure_domain == other.failure_domain || share_cable(one, other);
}

bool share_fate(const Rail& one, const Rail& other) {
  return share_cable(one, other) ||
         ((has_arp_flux(one) || has_arp_flux(other)) && in_one_subnet(one.address, other.address));
}

size_t count_groups(const std::set<const Rail*>& rails, const Host& host, Relation related) {
  const Groups groups = group(host, related);
  std::set<const Rail*> distinct;
  for (const Rail* rail : rails) {
    distinct.insert(groups.at(rail));
  }
  return distinct.size();
}

unsigned count_independent(const std::vector<Path>& paths) {
  if (paths.empty()) {
    return 0;
  }
  const Groups near = group(*paths.front()[0].host, share_fate);
  const Groups far = group(*paths.front()[1].host, share_fate);
  Matching matching;
  for (const Path& path : paths) {
    matching.add(near.at(path[0].rail), far.at(path[1].rail));
  }
  return matching.size();
}

}  // namespace ucxft::inspect
