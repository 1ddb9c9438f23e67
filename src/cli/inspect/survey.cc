#include "survey.h"

#include <infiniband/verbs.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <optional>
#include <set>
#include <sstream>
#include <utility>

#include "address.h"
#include "library.h"
#include "netlink.h"
#include "text.h"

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

// Names a card's port, also for one of its virtual functions. Empty if `entry` has no card.
std::string card_port(const fs::path& entry, unsigned number) {
  std::error_code error;
  const bool is_virtual = fs::exists(entry / "device/physfn", error);
  const fs::path card = fs::canonical(entry / (is_virtual ? "device/physfn" : "device"), error);
  return error ? "" : (card / std::to_string(number)).string();
}

// What is beneath a VLAN, a bridge or a bond.
struct Foundation {
  std::set<std::string> card_ports;
  std::set<std::string> others;

  void add(const std::string& interface) {
    const fs::path entry = "/sys/class/net/" + interface;
    if (const std::string port = card_port(entry, read_file<unsigned>(entry / "dev_port"));
        !port.empty()) {
      card_ports.insert(port);
      return;
    }
    constexpr std::string_view kLower = "lower_";
    bool lowest = true;
    std::error_code ignored;
    for (const fs::directory_entry& item : fs::directory_iterator(entry, ignored)) {
      if (const std::string name = item.path().filename(); name.starts_with(kLower)) {
        add(name.substr(kLower.size()));
        lowest = false;
      }
    }
    if (lowest) {
      others.insert(interface);
    }
  }
};

// A bridge without a card leads nowhere, and a tunnel rides on some other rail's cable. In a
// container the card is out of sight.
std::string cable_of(const Link& link) {
  static const std::set<std::string> kLeadOut{"", "veth", "vlan", "macvlan", "ipvlan", "bond"};
  Foundation foundation;
  foundation.add(link.name);
  if (!foundation.card_ports.empty()) {
    return join(foundation.card_ports);
  }
  return !link.loopback && kLeadOut.contains(link.kind) ? join(foundation.others) : "";
}

bool speaks_only_for_itself(const std::string& interface) {
  const int ignore = ipv4_setting(interface, "arp_ignore");
  return (ignore == 1 || ignore == 2) && ipv4_setting(interface, "arp_announce") == 2;
}

class Surveyor {
 public:
  explicit Surveyor(const std::string& gid_index) {
    if (unsigned index = 0; std::istringstream(gid_index) >> index) {
      gid_index_ = index;
    }
  }

  void complete(Rail& rail) {
    const std::string interface = rail.is_tcp() ? rail.name : locate_port(rail);
    const auto link = std::ranges::find(links_, interface, &Link::name);
    if (link == links_.end()) {
      return;
    }
    const auto own = std::ranges::find_if(link->addresses, [&](const Address& address) {
      return rail.is_tcp() || address.text == rail.address.text;
    });
    rail.cable = cable_of(*link);
    rail.interface = {link->name, link->mac, link->mtu, link->enabled};
    if (own == link->addresses.end()) {
      return;
    }
    rail.address = *own;
    if (is_link_local(rail.address)) {
      rail.cable.clear();  // such as the link to the host's own management controller
    } else if (is_ipv4(rail.address)) {
      add_ipv4_rules(rail.address, rail.interface);
    }
  }

 private:
  // Returns the port's interface, if it is RoCE.
  std::string locate_port(Rail& rail) const {
    const size_t colon = rail.name.rfind(':');
    const int port = std::stoi(rail.name.substr(colon + 1));
    const std::unique_ptr<ibv_device*, decltype(&ibv_free_device_list)> devices(
        ibv_get_device_list(nullptr), ibv_free_device_list);
    for (ibv_device** device = devices.get(); device != nullptr && *device != nullptr; ++device) {
      if (rail.name.substr(0, colon) == ibv_get_device_name(*device)) {
        const std::string cable = card_port((*device)->ibdev_path, port - 1);
        rail.cable = cable.empty() ? rail.name : cable;
        if (const std::optional<ibv_gid_entry> entry = choose_gid(*device, port)) {
          rail.address = {address_text(entry->gid.raw), 64};
          return entry->gid_type == IBV_GID_TYPE_IB ? "" : interface_name(entry->ndev_ifindex);
        }
      }
    }
    return "";
  }

  // By the rule of docs/rdma.md.
  [[nodiscard]] std::optional<ibv_gid_entry> choose_gid(ibv_device* device, int port) const {
    const std::unique_ptr<ibv_context, decltype(&ibv_close_device)> context(ibv_open_device(device),
                                                                            ibv_close_device);
    ibv_port_attr attributes{};
    if (!context || ibv_query_port(context.get(), port, &attributes) != 0) {
      return std::nullopt;
    }
    const auto rank = [](const ibv_gid_entry& entry) {
      const Address address{address_text(entry.gid.raw)};
      return std::tuple(entry.gid_type == IBV_GID_TYPE_ROCE_V2, is_ipv4(address),
                        entry.gid_type != IBV_GID_TYPE_IB && !is_link_local(address));
    };
    std::optional<ibv_gid_entry> best;
    for (int index = 0; index < attributes.gid_tbl_len; ++index) {
      ibv_gid_entry entry{};
      if (std::cmp_equal(gid_index_.value_or(index), index) &&
          ibv_query_gid_ex(context.get(), port, index, &entry, 0) == 0 &&
          (!best || rank(entry) > rank(*best))) {
        best = entry;
      }
    }
    return best;
  }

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
  std::optional<unsigned> gid_index_;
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
    std::map<std::string, std::string> settings = read_settings();
    std::istringstream range(settings["TCP_PORT_RANGE"]);
    (range >> host.first_port).ignore() >> host.last_port;
    host.last_port = std::max(host.first_port, host.last_port);

    host.rails = Worker().rails();
    host.warnings = take_log();
    Surveyor surveyor(settings["IB_GID_INDEX"]);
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
