#include "host_checks.h"

#include "address.h"
#include "text.h"

namespace ucxft::inspect {
namespace {

// The rails take some tens of MiB, but the limit also covers every buffer in a transfer.
constexpr uint64_t kEnoughLockable = uint64_t{1} << 30;

// Of equals, the greatest.
template <typename Value>
Value commonest(const std::multiset<Value>& values) {
  auto best = values.begin();
  for (auto value = best; value != values.end(); value = values.upper_bound(*value)) {
    best = values.count(*value) >= values.count(*best) ? value : best;
  }
  return *best;
}

void check_versions(const std::vector<Host>& hosts, std::string Host::* version, Fault fault,
                    const std::string& product, Findings& findings) {
  std::multiset<std::string> versions;
  for (const Host& host : hosts) {
    versions.insert(host.*version);
  }
  const std::string usual = commonest(versions);
  const std::string fix = "Install " + product + " " + usual + " here too.";
  for (unsigned index = 0; index < hosts.size(); ++index) {
    if (const std::string& own = hosts[index].*version; own != usual) {
      findings[{fault, concat(product, " ", own, " runs here, and ", usual, " elsewhere."), fix}]
          .hosts.insert(index);
    }
  }
}

std::optional<Finding> check_locked_memory(const Host& host) {
  // A port that cannot lock enough is no rail, but the library says so.
  const bool needed = !std::ranges::all_of(host.rails, &Rail::is_tcp) ||
                      (host.error + join(host.warnings)).find("ulimit -l") != std::string::npos;
  if (!needed || host.lockable_bytes >= kEnoughLockable) {
    return std::nullopt;
  }
  return Finding{
      Fault::kLockedMemory,
      "A process may lock only " + std::to_string(host.lockable_bytes >> 10) +
          " KiB, which is too little for RDMA.",
      "Put '* - memlock unlimited' in /etc/security/limits.conf, give slurmd's or sshd's "
      "unit LimitMEMLOCK=infinity, and start the job with:",
      "ulimit -l unlimited"};
}

// A port that nobody gave an address was not meant to work.
std::optional<Finding> check_carrier(const Rail& rail) {
  if (rail.up || rail.internal || rail.address.text.empty()) {
    return std::nullopt;
  }
  if (!rail.interface.enabled) {
    return Finding{Fault::kRailDown, rail.label() + " is switched off.",
                   "Switch it on:", "ip link set dev " + shell_word(rail.interface.name) + " up"};
  }
  return Finding{
      Fault::kRailDown,
      rail.label() + (rail.interface.name.empty() ? " is not active." : " has no carrier."),
      std::string("Check its cable") + (rail.interface.name.empty() ? ", the subnet manager" : "") +
          " and the switch's port, or leave it out of UCX_NET_DEVICES."};
}

std::optional<Finding> check_arp(const Rail& rail) {
  if (!rail.usable() || !has_arp_flux(rail)) {
    return std::nullopt;
  }
  std::set<std::string> names(rail.interface.rivals.begin(), rail.interface.rivals.end());
  names.insert(rail.interface.name);
  const std::string subnet = subnet_text(rail.address);
  return Finding{Fault::kArp,
                 "Several interfaces (" + join(names) + ") are in " + subnet +
                     " and may answer ARP for each other, so their packets may share one cable.",
                 "Make each answer only for itself. The flush is needed on every host:",
                 "sysctl -w net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2 && "
                 "ip neighbour flush to " +
                     subnet};
}

void check_host(const Host& host, unsigned index, Findings& findings) {
  const auto add = [&](const std::optional<Finding>& finding) {
    if (finding) {
      findings[*finding].hosts.insert(index);
    }
  };
  add(check_locked_memory(host));
  if (!host.error.empty()) {
    add(Finding{Fault::kCannotStart, host.error,
                "Correct that. 'ucxft info' on the host shows whether it starts."});
  }
  for (const std::string& warning : host.warnings) {
    add(Finding{Fault::kWarning, warning, "Correct that, or every job will print it."});
  }
  for (const Rail& rail : host.rails) {
    add(check_carrier(rail));
    add(check_arp(rail));
    if (rail.usable()) {
      add(check_reverse_path(rail.interface, rail.interface.way_back));
    }
  }
}

// A RoCE port and its interface are two rails, but one of these.
using Holders = std::map<std::pair<unsigned, std::string>, const Rail*>;

std::map<std::string, Holders> group_interfaces(const std::vector<Host>& hosts,
                                                std::string (*key)(const Address&)) {
  std::map<std::string, Holders> groups;
  for (unsigned index = 0; index < hosts.size(); ++index) {
    for (const Rail& rail : hosts[index].rails) {
      if (rail.usable() && !rail.interface.name.empty()) {
        groups[key(rail.address)][{index, rail.interface.name}] = &rail;
      }
    }
  }
  return groups;
}

void check_addresses(const std::vector<Host>& hosts, Findings& findings) {
  for (const auto& [address, holders] :
       group_interfaces(hosts, [](const Address& address) { return address.text; })) {
    if (holders.size() < 2) {
      continue;
    }
    std::set<std::string> names;
    Places places;
    for (const auto& [holder, rail] : holders) {
      places.hosts.insert(holder.first);
      names.insert(holder.second);
    }
    const Rail& one = *holders.begin()->second;
    findings[{Fault::kDuplicateAddress,
              address + " is the address of " + counted(holders.size(), "interface") + " (" +
                  join(names) + ").",
              "Give all but one a new address, after 'ip address delete " + address + "/" +
                  std::to_string(one.address.prefix_bits) + " dev " +
                  shell_word(one.interface.name) + "'."}] = places;
  }
}

void check_mtus(const std::vector<Host>& hosts, Findings& findings) {
  for (const auto& [subnet, holders] : group_interfaces(hosts, subnet_text)) {
    std::multiset<unsigned> mtus;
    for (const auto& [holder, rail] : holders) {
      mtus.insert(rail->interface.mtu);
    }
    const std::string usual = std::to_string(commonest(mtus));
    for (const auto& [holder, rail] : holders) {
      if (const std::string own = std::to_string(rail->interface.mtu); own != usual) {
        findings[{Fault::kMtuMismatch,
                  concat(holder.second, " has an MTU of ", own, ", but others in ", subnet,
                         " have ", usual, "."),
                  "Give them all the same:",
                  "ip link set dev " + shell_word(holder.second) + " mtu " + usual}]
            .hosts.insert(holder.first);
      }
    }
  }
}

// In sysctl's names a slash stands for an interface's own dot.
std::string sysctl_assignment(std::string interface, const std::string& setting) {
  std::ranges::replace(interface, '.', '/');
  return shell_word("net.ipv4.conf." + interface + "." + setting);
}

}  // namespace

// With arp_filter the routing table decides who answers, and check_reverse_path judges that.
bool has_arp_flux(const Rail& rail) {
  const Interface& interface = rail.interface;
  return !interface.rivals.empty() && !interface.arp_keeps_apart &&
         !(interface.arp_filter && interface.way_back == interface.name);
}

std::optional<Finding> check_reverse_path(const Interface& interface, const std::string& way_back) {
  if (way_back.empty() || way_back == interface.name ||
      !(interface.strict_reverse_path || interface.arp_filter)) {
    return std::nullopt;
  }
  std::string command = "sysctl -w";
  if (interface.strict_reverse_path) {
    command += " " + sysctl_assignment(interface.name, "rp_filter=2");
  }
  if (interface.arp_filter) {
    command +=
        " net.ipv4.conf.all.arp_filter=0 " + sysctl_assignment(interface.name, "arp_filter=0");
  }
  return Finding{Fault::kReversePath,
                 "The kernel ignores peers on " + interface.name +
                     ", because its route back to them is through " + way_back + ".",
                 "Give each address its own routing table, or loosen the check:", command};
}

void check_ucxft_versions(const std::vector<Host>& hosts, Findings& findings) {
  check_versions(hosts, &Host::ucxft_version, Fault::kVersions, "ucxft", findings);
}

void check_hosts(const std::vector<Host>& hosts, Findings& findings) {
  check_versions(hosts, &Host::ucx_version, Fault::kUcxVersions, "UCX", findings);
  for (unsigned index = 0; index < hosts.size(); ++index) {
    check_host(hosts[index], index, findings);
  }
  check_addresses(hosts, findings);
  check_mtus(hosts, findings);
}

}  // namespace ucxft::inspect
