#include "diagnosis.h"

#include "host_checks.h"
#include "independence.h"
#include "path_checks.h"
#include "plan.h"
#include "text.h"

namespace ucxft::inspect {
namespace {

constexpr unsigned kEnoughPaths = 2;

using HostPair = std::pair<unsigned, unsigned>;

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
    const unsigned rails = count_groups(working_[0], host, share_fate);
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
      const unsigned independent = count_independent(own);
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

  [[nodiscard]] bool is_explained(unsigned host) const {
    return std::ranges::any_of(result_.findings, [&](const auto& entry) {
      return explains_missing_path(entry.first.fault) && entry.second.hosts.contains(host);
    });
  }

  void check_hardware(unsigned host) {
    const std::set<const Rail*>& rails = working_[host];
    const auto all = [&](Relation related) {
      return rails.size() > 1 && count_groups(rails, result_.hosts[host], related) == 1;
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
