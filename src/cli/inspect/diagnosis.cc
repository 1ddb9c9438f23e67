#include "diagnosis.h"

#include "address.h"
#include "host_checks.h"
#include "path_checks.h"
#include "plan.h"
#include "text.h"

namespace ucxft::inspect {
namespace {

constexpr unsigned kEnoughPaths = 2;

using HostPair = std::pair<unsigned, unsigned>;
using Groups = std::map<const Rail*, const Rail*>;  // each rail's representative

bool share_cable(const Rail& one, const Rail& other) { return one.cable == other.cable; }

bool share_card(const Rail& one, const Rail& other) {
  return one.failure_domain == other.failure_domain || share_cable(one, other);
}

// Whether the loss of one cable may take both.
bool share_fate(const Rail& one, const Rail& other) {
  return share_cable(one, other) ||
         ((has_arp_flux(one) || has_arp_flux(other)) && in_one_subnet(one.address, other.address));
}

Groups group(const Host& host, bool (*related)(const Rail&, const Rail&)) {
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

size_t count_groups(const std::set<const Rail*>& rails, const Groups& groups) {
  std::set<const Rail*> distinct;
  for (const Rail* rail : rails) {
    distinct.insert(groups.at(rail));
  }
  return distinct.size();
}

// The most paths of which no two share an end, which is also the fewest cables whose loss parts
// the two hosts.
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

class Judge {
 public:
  explicit Judge(Diagnosis& diagnosis) : result_(diagnosis), working_(diagnosis.hosts.size()) {}

  void judge_alone() {
    const Host& host = result_.hosts.front();
    for (const Rail& rail : host.rails) {
      if (rail.usable() && !check_reverse_path(rail.interface, rail.interface.way_back)) {
        working_[0].insert(&rail);
      }
    }
    check_hardware(0);
    const unsigned rails = count_groups(working_[0], group(host, share_fate));
    if (rails < kEnoughPaths && !is_explained(0)) {
      result_
          .findings[too_few(rails == 0 ? "No rail leads off this host."
                                       : "Only " + labels(working_[0]) + " leads off this host.")]
          .hosts.insert(0);
    }
    conclude(rails, "This host has " + counted(rails, "independent rail") + "." +
                        (rails < kEnoughPaths ? ""
                                              : " To prove that they reach other hosts, run 'ucxft "
                                                "doctor' on those under the launcher."));
  }

  void judge_pairs(const std::vector<Path>& paths) {
    std::map<HostPair, std::vector<Path>> proved;
    for (unsigned host = 0; host < result_.hosts.size(); ++host) {
      for (const unsigned partner : partners_of(host, result_.hosts.size())) {
        proved[std::minmax(host, partner)];
      }
    }
    for (const Path& path : paths) {
      if (is_proved(path)) {
        proved[{path[0].index, path[1].index}].push_back(path);
        ++result_.proofs[{path[0].rail->name, path[1].rail->name, path[0].rail->transport}];
        working_[path[0].index].insert(path[0].rail);
        working_[path[1].index].insert(path[1].rail);
      }
    }
    for (unsigned host = 0; host < result_.hosts.size(); ++host) {
      check_hardware(host);
    }

    unsigned fewest = UINT32_MAX;
    std::vector<HostPair> weak;
    for (const auto& [pair, own] : proved) {
      const unsigned independent = count_independent(pair, own);
      fewest = std::min(fewest, independent);
      if (independent < kEnoughPaths) {
        weak.push_back(pair);
      } else {
        sound_.insert({pair.first, pair.second});
      }
    }
    for (const HostPair& pair : weak) {
      report_weak(pair, proved[pair]);
    }
    result_.pairs = proved.size();
    const std::string tried = counted(proved.size(), "pair") + " of hosts";
    conclude(fewest, weak.empty() ? concat("Proved ", fewest, " or more independent paths for ",
                                           proved.size() > 1 ? "each of " : "", tried, ".")
                                  : concat("Found fewer than ", kEnoughPaths,
                                           " independent paths for ", weak.size(), " of ", tried,
                                           fewest == 0 ? ", and in the worst case none." : "."));
  }

 private:
  static Finding too_few(const std::string& problem) {
    return {
        Fault::kTooFewPaths, problem,
        "Give each host two ports with addresses that reach the others, and let UCX_NET_DEVICES "
        "and UCX_TLS allow both. 'ucxft info' lists a host's rails."};
  }

  static std::string labels(const std::set<const Rail*>& rails) {
    std::set<std::string> names;
    for (const Rail* rail : rails) {
      names.insert(rail->name);
    }
    return join(names);
  }

  [[nodiscard]] unsigned count_independent(HostPair pair, const std::vector<Path>& paths) const {
    const Groups near = group(result_.hosts[pair.first], share_fate);
    const Groups far = group(result_.hosts[pair.second], share_fate);
    Matching matching;
    for (const Path& path : paths) {
      matching.add(near.at(path[0].rail), far.at(path[1].rail));
    }
    return matching.size();
  }

  [[nodiscard]] bool is_explained(unsigned host) const {
    return std::ranges::any_of(result_.findings, [&](const auto& entry) {
      return explains_missing_path(entry.first.fault) && entry.second.hosts.contains(host);
    });
  }

  void check_hardware(unsigned host) {
    const std::set<const Rail*>& rails = working_[host];
    const auto all = [&](auto related) {
      return rails.size() > 1 && count_groups(rails, group(result_.hosts[host], related)) == 1;
    };
    if (all(share_cable)) {
      result_
          .findings[{Fault::kSharedCable,
                     "All rails that work (" + labels(rails) + ") use one port and its cable.",
                     "Add a rail on another port."}]
          .hosts.insert(host);
    } else if (all(share_card)) {
      result_
          .findings[{Fault::kSharedCard,
                     "All rails that work (" + labels(rails) +
                         ") are on one card. A job survives the loss of a cable, "
                         "but not of the card.",
                     "Add a rail on another card, if only as UCX_FAILOVER_BACKUP."}]
          .hosts.insert(host);
    }
  }

  void report_weak(HostPair pair, const std::vector<Path>& paths) {
    if (is_explained(pair.first) || is_explained(pair.second)) {
      return;
    }
    const std::array hosts{pair.first, pair.second};
    for (const unsigned side : {0, 1}) {
      // A host that has enough paths to others is not at fault, unless both have.
      if (sound_.contains(hosts[side]) && !sound_.contains(hosts[1 - side])) {
        continue;
      }
      std::set<const Rail*> rails;
      for (const Path& path : paths) {
        rails.insert(path[side].rail);
      }
      Places& places = result_.findings[too_few(
          rails.empty() ? "No rail has a subnet or a route in common with the peers."
                        : "There is only one independent path, over " + labels(rails) + ".")];
      places.hosts.insert(hosts[side]);
      places.peers.insert(hosts[1 - side]);
    }
  }

  void conclude(unsigned independent_paths, const std::string& verdict) {
    const auto failing =
        std::ranges::count_if(result_.hosts, [](const Host& host) { return !host.error.empty(); });
    result_.independent_paths = independent_paths;
    result_.is_protected = independent_paths >= kEnoughPaths;
    result_.verdict = failing > 0
                          ? "The rails could not be opened on " + counted(failing, "host") + "."
                          : verdict;
  }

  Diagnosis& result_;
  std::vector<std::set<const Rail*>> working_;  // by host
  std::set<unsigned> sound_;                    // hosts with enough paths to some partner
};

}  // namespace

Diagnosis diagnose(std::vector<Host> hosts, const std::vector<Observations>& seen) {
  Diagnosis diagnosis{std::move(hosts)};
  check_hosts(diagnosis.hosts, diagnosis.findings);
  if (diagnosis.hosts.size() == 1) {
    Judge(diagnosis).judge_alone();
  } else {
    const std::vector<Path> paths = pair_up(diagnosis.hosts, seen);
    check_paths(paths, diagnosis.findings);
    Judge(diagnosis).judge_pairs(paths);
  }
  return diagnosis;
}

Diagnosis diagnose_versions(std::vector<Host> hosts) {
  Diagnosis diagnosis{.hosts = std::move(hosts),
                      .verdict = "The hosts' versions of ucxft differ, so no path was tried."};
  check_ucxft_versions(diagnosis.hosts, diagnosis.findings);
  return diagnosis;
}

}  // namespace ucxft::inspect
