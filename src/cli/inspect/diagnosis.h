#pragma once

#include "findings.h"
#include "records.h"

namespace ucxft::inspect {

// A kind of path that was proved.
struct Proof {
  std::string rail;
  std::string peer_rail;
  std::string transport;

  auto operator<=>(const Proof&) const = default;
};

struct Diagnosis {
  std::vector<Host> hosts;
  Findings findings;
  unsigned pairs = 0;                // of hosts that were tried
  std::map<Proof, unsigned> proofs;  // between how many pairs
  unsigned independent_paths = 0;    // of the worst pair, or a lone host's independent rails
  bool is_protected = false;
  std::string verdict;
};

// `seen` has an entry for each host.
Diagnosis diagnose(std::vector<Host> hosts, const std::vector<Observations>& seen);

// For hosts that cannot go on together, and of which only names and ucxft's versions are known.
Diagnosis diagnose_versions(std::vector<Host> hosts);

}  // namespace ucxft::inspect
