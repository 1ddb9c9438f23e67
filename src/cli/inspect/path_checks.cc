#include "path_checks.h"

#include "address.h"
#include "host_checks.h"
#include "plan.h"
#include "text.h"

namespace ucxft::inspect {
namespace {

using Test = bool (*)(const End&);

bool hears(const End& end) { return end.seen->largest_packet > 0; }
bool connects(const End& end) { return end.seen->connect == Connect::kAccepted; }
bool either(const Path& path, Test test) { return test(path[0]) || test(path[1]); }
bool both(const Path& path, Test test) { return test(path[0]) && test(path[1]); }

bool in_one_subnet(const Path& path) {
  return in_one_subnet(path[0].rail->address, path[1].rail->address);
}

// Otherwise it was tried only on the off chance.
bool should_work(const Path& path) {
  return in_one_subnet(path) || both(path, [](const End& end) { return end.seen->has_route; });
}

bool arp_goes_unanswered(const Path& path) {
  return either(path, [](const End& end) { return end.seen->neighbour == Neighbour::kSilent; });
}

// Something has made the round trip, so the cables are sound.
bool is_connected(const Path& path) {
  const Test was_answered = [](const End& end) {
    return connects(end) || end.seen->connect == Connect::kRefused;
  };
  // With no router between and no failure of ARP, only a firewall says "unreachable".
  const Test has_live_neighbour = [](const End& end) {
    return end.seen->neighbour == Neighbour::kAnswered ||
           (end.seen->connect == Connect::kUnreachable && !end.seen->neighbour_mac.empty());
  };
  return both(path, hears) || either(path, was_answered) ||
         (!arp_goes_unanswered(path) && either(path, has_live_neighbour));
}

Finding firewall(const End& end, bool blocks_tcp, bool blocks_udp) {
  const std::string interface = shell_word(end.rail->interface.name);
  const std::string first = std::to_string(end.host->first_port);
  const std::string last = std::to_string(end.host->last_port);
  const bool has_range = end.host->first_port != 0;
  std::vector<std::string> rules;
  for (const auto& [protocol, blocked] : {std::pair("tcp", blocks_tcp), {"udp", blocks_udp}}) {
    if (blocked) {
      rules.push_back(concat(is_ipv4(end.rail->address) ? "iptables" : "ip6tables", " -I INPUT -i ",
                             interface, " -p ", protocol,
                             has_range ? concat(" --dport ", first, ":", last) : "", " -j ACCEPT"));
    }
  }
  return {Fault::kFirewall,
          concat("A firewall keeps ",
                 blocks_tcp && blocks_udp ? "TCP and UDP"
                 : blocks_tcp             ? "TCP"
                                          : "UDP",
                 " from reaching ", end.rail->interface.name, "."),
          concat(has_range ? concat("Open ports ", first, "-", last, " (UCX_TCP_PORT_RANGE)")
                           : "Open all ports, or set UCX_TCP_PORT_RANGE and open those,",
                 " for TCP and UDP. With iptables:"),
          join(rules, " && ")};
}

class PathChecker {
 public:
  PathChecker(const std::vector<Path>& paths, Findings& findings) : findings_(findings) {
    for (const Path& path : paths) {
      for (const End& end : path) {
        if (is_proved(path)) {
          reached_[end.rail].insert(end.seen->peer);
        }
        holders_[end.rail->address.text].insert(end.index);
      }
    }
  }

  void check(const Path& path) {
    const bool proved = is_proved(path);
    // Two switches may share a subnet. That is no fault while each rail has some way to the peer.
    if (!proved && (!should_work(path) || (reaches_peer(path[0]) && reaches_peer(path[1])))) {
      return;
    }
    if (proved) {
      check_packet_size(path);
    } else if (!check_addressing(path) && !check_firewall(path) && !check_packet_size(path)) {
      report_failure(path);
    }
  }

 private:
  bool reaches_peer(const End& end) { return reached_[end.rail].contains(end.seen->peer); }

  void add(const End& end, const Finding& finding) {
    Places& places = findings_[finding];
    places.hosts.insert(end.index);
    places.peers.insert(end.seen->peer);
  }

  // An end that works with others is not at fault, unless both do.
  std::vector<End> suspects(const Path& path) {
    const bool first_works = !reached_[path[0].rail].empty();
    if (first_works != !reached_[path[1].rail].empty()) {
      return {path[first_works ? 1 : 0]};
    }
    return {path[0], path[1]};
  }

  // These return whether they have explained the path's failure.
  bool check_addressing(const Path& path) {
    bool explained = false;
    for (const End& end : path) {
      if (const auto finding = check_reverse_path(end.rail->interface, end.seen->way_back)) {
        findings_[*finding].hosts.insert(end.index);
        explained = true;
      }
      // check_hosts reports these two.
      explained |= has_arp_flux(*end.rail) || holders_[end.rail->address.text].size() > 1;
    }
    return explained || check_arrival(path[0]) + check_arrival(path[1]) > 0 ||
           (in_one_subnet(path) &&
            check_answerer(path[0], path[1]) + check_answerer(path[1], path[0]) > 0);
  }

  bool check_arrival(const End& end) {
    const std::string& stray = end.seen->stray_arrival;
    if (!stray.empty()) {
      add(end, {Fault::kMisdirected,
                concat("Packets for ", end.rail->interface.name, " arrive on ", stray, "."),
                "Check whether their cables are swapped. If both are meant to be on one switch, "
                "run this, and then 'ip neighbour flush all' on every host:",
                "sysctl -w net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2"});
    }
    return !stray.empty();
  }

  bool check_answerer(const End& asker, const End& owner) {
    const std::string& mac = asker.seen->neighbour_mac;
    if (mac.empty() || hears(owner) ||
        std::ranges::any_of(owner.host->rails,
                            [&](const Rail& rail) { return rail.interface.mac == mac; })) {
      return false;
    }
    add(owner, {Fault::kDuplicateAddress,
                concat("Another machine, ", mac, ", answers for ", owner.rail->address.text,
                       ", the address of ", owner.rail->interface.name, "."),
                concat("Give one of the two a new address, and run 'ip neighbour flush to ",
                       owner.rail->address.text, "' on the other hosts.")});
    return true;
  }

  // A card's RDMA packets pass by the kernel's firewall.
  bool check_firewall(const Path& path) {
    const bool blocks_tcp = !both(path, connects);
    const bool blocks_udp = !both(path, hears);
    if (!path[0].rail->is_tcp() || !is_connected(path) || !(blocks_tcp || blocks_udp)) {
      return false;
    }
    std::vector<End> walled = suspects(path);
    if (blocks_udp && either(path, hears)) {
      walled = {path[hears(path[0]) ? 1 : 0]};
    } else if (blocks_tcp && either(path, connects)) {
      walled = {path[connects(path[0]) ? 0 : 1]};
    }
    for (const End& end : walled) {
      add(end, firewall(end, blocks_tcp, blocks_udp));
    }
    return true;
  }

  bool check_packet_size(const Path& path) {
    const unsigned full = full_size(*path[0].rail, *path[1].rail);
    const unsigned passes = std::min(path[0].seen->largest_packet, path[1].seen->largest_packet);
    if (passes == 0 || passes >= full) {
      return false;
    }
    for (const End& end : suspects(path)) {
      const std::string& interface = end.rail->interface.name;
      add(end, {Fault::kSwitchMtu,
                concat("The network behind ", interface, " drops packets of ", full,
                       " bytes, though it passes ", passes, "."),
                concat("Raise the MTU of the switches' ports to ", full,
                       ", or lower it on every host of this network:"),
                concat("ip link set dev ", shell_word(interface), " mtu ", passes)});
    }
    return true;
  }

  void report_failure(const Path& path) {
    for (const End& end : suspects(path)) {
      const std::string rail = end.rail->label();
      if (is_connected(path)) {
        add(end, {Fault::kLaneFails, rail + " reaches its peers, but no lane carries data over it.",
                  end.rail->is_tcp()
                      ? "Look for a filter that cuts connections. UCX_LOG_LEVEL=info says more."
                      : "Check UCX_IB_GID_INDEX and UCX_IB_TRAFFIC_CLASS, and that the switches "
                        "pass UDP port 4791."});
        continue;
      }
      const char* also = end.rail->interface.name.empty() ? "partitions (UCX_IB_PKEY)."
                         : arp_goes_unanswered(path)
                             ? "VLANs."
                             : "VLANs. A firewall that drops everything would look the same.";
      add(end, {Fault::kDeadPath,
                concat(rail, " has a carrier, but ",
                       either(path, hears) ? "packets pass in one direction only."
                                           : "nothing passes to or from its peers."),
                concat("Check where its cable leads, and the switches' ports and ", also)});
    }
  }

  Findings& findings_;
  std::map<const Rail*, std::set<unsigned>> reached_;
  std::map<std::string, std::set<unsigned>> holders_;
};

}  // namespace

std::vector<Path> pair_up(const std::vector<Host>& hosts, const std::vector<Observations>& seen) {
  const auto end_of = [&](unsigned host, const Observation& side) {
    return End{host, &hosts.at(host), &hosts.at(host).rails.at(side.rail), &side};
  };
  std::vector<Path> paths;
  for (unsigned host = 0; host < seen.size(); ++host) {
    for (const Observation& near : seen[host]) {
      for (const Observation& far : seen.at(near.peer)) {
        if (host < near.peer && far.peer == host && far.rail == near.peer_rail &&
            far.peer_rail == near.rail) {
          paths.push_back({end_of(host, near), end_of(near.peer, far)});
        }
      }
    }
  }
  return paths;
}

// A lane's sockets are bound to their interfaces, so it cannot deliver through the wrong one. But
// only one end of it calls, and in a job that may be either.
bool is_proved(const Path& path) {
  return both(path, [](const End& end) {
    return end.seen->lane_delivered && end.seen->stray_arrival.empty() &&
           (!end.rail->is_tcp() || (hears(end) && connects(end)));
  });
}

void check_paths(const std::vector<Path>& paths, Findings& findings) {
  PathChecker checker(paths, findings);
  for (const Path& path : paths) {
    checker.check(path);
  }
}

}  // namespace ucxft::inspect
