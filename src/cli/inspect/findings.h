#pragma once

#include <map>
#include <set>
#include <string>

namespace ucxft::inspect {

// In the order of the report: causes before their effects. docs/troubleshooting.md has each.
enum class Fault {
  kVersions,
  kLockedMemory,
  kCannotStart,
  kRailDown,
  kDuplicateAddress,
  kReversePath,
  kArp,
  kMisdirected,
  kFirewall,
  kSwitchMtu,
  kDeadPath,
  kLaneFails,
  kSharedCable,
  kTooFewPaths,
  kMtuMismatch,
  kSharedCard,
  kUcxVersions,
  kWarning,
};

constexpr const char* name_of(Fault fault) {
  switch (fault) {
    case Fault::kVersions:
      return "ucxft-version";
    case Fault::kLockedMemory:
      return "locked-memory";
    case Fault::kCannotStart:
      return "cannot-start";
    case Fault::kRailDown:
      return "rail-down";
    case Fault::kDuplicateAddress:
      return "duplicate-address";
    case Fault::kReversePath:
      return "reverse-path";
    case Fault::kArp:
      return "arp";
    case Fault::kMisdirected:
      return "misdirected";
    case Fault::kFirewall:
      return "firewall";
    case Fault::kSwitchMtu:
      return "switch-mtu";
    case Fault::kDeadPath:
      return "dead-path";
    case Fault::kLaneFails:
      return "lane-fails";
    case Fault::kSharedCable:
      return "shared-cable";
    case Fault::kTooFewPaths:
      return "too-few-paths";
    case Fault::kMtuMismatch:
      return "mtu-mismatch";
    case Fault::kSharedCard:
      return "shared-card";
    case Fault::kUcxVersions:
      return "ucx-version";
    case Fault::kWarning:
      return "warning";
  }
  return "";
}

constexpr bool explains_missing_path(Fault fault) {
  return fault > Fault::kLockedMemory && fault < Fault::kTooFewPaths;
}

// It names no host, so that it is the same on all that have it.
struct Finding {
  Fault fault;
  std::string problem;
  std::string fix;
  std::string command;  // for each of the hosts, if one will do

  auto operator<=>(const Finding&) const = default;
};

// Indexes among all hosts.
struct Places {
  std::set<unsigned> hosts;
  std::set<unsigned> peers;  // at the other end, where the fault is seen on a path
};

using Findings = std::map<Finding, Places>;

}  // namespace ucxft::inspect
