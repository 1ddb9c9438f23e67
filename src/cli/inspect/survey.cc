#include "survey.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "address.h"
#include "library.h"
#include "netlink.h"

namespace ucxft::inspect {
namespace {

namespace fs = std::filesystem;

template <typename Value>
Value read_file(const fs::path& path) {
  Value value{};
  std::ifstream(path) >> value;
  return value;
}

// For each of those that we read, the kernel takes the greater of the two.
int ipv4_setting(const std::string& interface, const char* name) {
  const fs::path settings = "/proc/sys/net/ipv4/conf";
  return std::max(read_file<int>(settings / "all" / name),
                  read_file<int>(settings / interface / name));
}

uint64_t lockable_bytes() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3]{};
  syscall(SYS_capget, &header, sets);
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  const bool exempt = (sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK)) != 0;
  return exempt || limit.rlim_cur == RLIM_INFINITY ? UINT64_MAX : limit.rlim_cur;
}

bool speaks_only_for_itself(const std::string& interface) {
  const int ignore = ipv4_setting(interface, "arp_ignore");
  return (ignore == 1 || ignore == 2) && ipv4_setting(interface, "arp_announce") == 2;
}

class Surveyor {
 public:
  void complete(Rail& rail) {
    const auto link = std::ranges::find(links_, rail.interface.name, &Link::name);
    if (link == links_.end()) {
      return;
    }
    rail.interface = {link->name, link->mac, link->mtu, link->enabled};
    const auto own = std::ranges::find(link->addresses, rail.address.text, &Address::text);
    if (own == link->addresses.end()) {
      return;
    }
    rail.address = *own;
    if (is_ipv4(rail.address) && !is_link_local(rail.address)) {
      add_ipv4_rules(rail.address, rail.interface);
    }
  }

 private:
  void add_ipv4_rules(const Address& address, Interface& interface) {
    for (const Link& link : links_) {
      if (link.name != interface.name && link.enabled && !link.loopback &&
          std::ranges::any_of(link.addresses, [&](const Address& other) {
            return in_one_subnet(address, other);
          })) {
        interface.rivals.push_back(link.name);
      }
    }
    interface.strict_reverse_path = ipv4_setting(interface.name, "rp_filter") == 1;
    interface.arp_filter = ipv4_setting(interface.name, "arp_filter") != 0;
    interface.arp_keeps_apart = speaks_only_for_itself(interface.name) &&
                                std::ranges::all_of(interface.rivals, speaks_only_for_itself);
    for (const Address& neighbour : neighbours_of(address)) {
      if (interface.way_back.empty()) {
        interface.way_back = netlink_.route(address, neighbour);
      }
    }
  }

  Netlink netlink_;
  std::vector<Link> links_ = netlink_.links();
};

}  // namespace

Greeting greet() {
  utsname system{};
  uname(&system);
  std::error_code ignored;
  return {system.nodename,
          read_file<std::string>("/proc/sys/kernel/random/boot_id") +
              fs::read_symlink("/proc/self/ns/net", ignored).string(),
          ucxft_version()};
}

Host survey() {
  Host host{.name = greet().host_name,
            .ucxft_version = ucxft_version(),
            .ucx_version = ucp_get_version_string(),
            .lockable_bytes = lockable_bytes()};
  take_log();
  try {
    std::istringstream range(read_settings()["TCP_PORT_RANGE"]);
    (range >> host.first_port).ignore() >> host.last_port;
    host.last_port = std::max(host.first_port, host.last_port);

    host.rails = Worker().rails();
    host.warnings = take_log();
    Surveyor surveyor;
    for (Rail& rail : host.rails) {
      surveyor.complete(rail);
    }
  } catch (const std::runtime_error& error) {
    host.error = error.what();
    host.rails.clear();
  }
  return host;
}

}  // namespace ucxft::inspect
