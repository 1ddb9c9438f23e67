// The only file of this layer that names the concrete transports.

#include "ucp/transports.h"

#include <algorithm>
#include <initializer_list>
#include <set>
#include <string_view>

#include "common/error.h"
#include "common/log.h"
#include "ucp/address.h"
#include "uct_mlx5/device.h"
#include "uct_shm/device.h"
#include "uct_tcp/device.h"
#include "uct_verbs/plain/device.h"
#include "ucxft/detail/text.h"

namespace ucxft {
namespace {

using Devices = std::vector<std::unique_ptr<Device>>;
using Names = std::initializer_list<std::string_view>;

// Each of our transports, by UCX's name and aliases.
const Names kMlx5 = {"rc_mlx5", "\\rc_mlx5", "rc_x", "rc", "ib"};
const Names kVerbs = {"rc_verbs", "\\rc_verbs", "rc_v", "rc", "ib"};
const Names kTcp = {"tcp", "\\tcp"};
const Names kSelf = {"self", "\\self"};
const Names kPosix = {"posix", "\\posix", "mm", "sm", "shm"};
const Names kSysv = {"sysv", "\\sysv", "mm", "sm", "shm"};
const Names kCma = {"cma", "\\cma", "sm", "shm"};

// A site's UCX_TLS often lists these beside a transport that we have.
const Names kOnlyInUcx = {"ud",       "ud_v",     "ud_x",   "ud_verbs",  "ud_mlx5",  "dc",
                          "dc_x",     "dc_mlx5",  "knem",   "xpmem",     "cuda",     "cuda_copy",
                          "cuda_ipc", "gdr_copy", "rocm",   "rocm_copy", "rocm_ipc", "rocm_gdr",
                          "ze",       "ze_copy",  "ze_ipc", "srd",       "gga",      "gga_mlx5",
                          "rc_gda",   "ugni",     "gaudi"};

// RDMA ports leave some rails to TCP, so that a whole fabric may fail.
constexpr size_t kMostRdmaRails = 12;

bool is_among(const std::string& name, Names names) {
  return std::ranges::find(names, name) != names.end();
}

bool allows(const NameList& tls, Names names) {
  return tls.allows(
      std::ranges::any_of(tls.names, [&](const auto& name) { return is_among(name, names); }));
}

void check_transport_names(const NameList& tls) {
  for (const std::string& entry : tls.names) {
    const std::string name = entry.substr(0, entry.find(":aux")).substr(entry.starts_with('\\'));
    if (std::ranges::none_of(
            std::array{kMlx5, kVerbs, kTcp, kSelf, kPosix, kSysv, kCma, kOnlyInUcx},
            [&](Names names) { return is_among(name, names); })) {
      throw Error(UCS_ERR_INVALID_PARAM, "UCX_TLS names an unknown transport, '" + entry +
                                             "'; ucxft has rc_mlx5, rc_verbs, tcp, sm and self");
    }
  }
}

// Applies UCX_NET_DEVICES, and remembers what it saw so as to name what is missing.
class DeviceChoice {
 public:
  explicit DeviceChoice(NameList wanted) : wanted_(std::move(wanted)) {}

  bool selects(const std::string& device) {
    seen_.insert(device);
    const std::string card = device.substr(0, device.find(':'));
    const size_t listed = std::erase(missing_, device) + std::erase(missing_, card) +
                          std::ranges::count(wanted_.names, card);
    return wanted_.allows(listed > 0);
  }

  // One list often serves hosts that differ, so as in UCX a missing device is an error only if
  // none is left.
  void report_missing() const {
    if (wanted_.mode != UCS_CONFIG_ALLOW_LIST_ALLOW || missing_.empty()) {
      return;
    }
    const std::string cause =
        "UCX_NET_DEVICES names devices that are not available: " + join(missing_) +
        ". With this UCX_TLS there are: " + (seen_.empty() ? "none" : join(seen_));
    if (missing_.size() == wanted_.names.size()) {
      throw Error(UCS_ERR_NO_DEVICE, cause);
    }
    UCXFT_WARN("%s", cause.c_str());
  }

 private:
  NameList wanted_;
  std::vector<std::string> missing_ = wanted_.names;
  std::set<std::string> seen_;
};

// Each port gets one transport: rc_mlx5 where it can, as only that has tokens.
Devices open_rdma_ports(const NameList& tls, const Settings& settings,
                        const DeviceFilter& selected) {
  Devices devices;
  for (const std::shared_ptr<verbs::Card>& card : verbs::open_cards()) {
    const bool direct = allows(tls, kMlx5) && mlx5::drives(*card);
    const int ports = direct || allows(tls, kVerbs) ? card->limits().phys_port_cnt : 0;
    const auto open_device = direct ? mlx5::open_device : verbs::plain::open_device;
    for (int number = 1; number <= ports; ++number) {
      if (selected(verbs::port_name(*card, number))) {
        devices.push_back(open_device(card, number, settings));
      }
    }
  }
  std::erase(devices, nullptr);
  return devices;
}

// A host may have hundreds of interfaces for its containers, which must not crowd out its cards.
void add_best(Devices& devices, Devices found, size_t most, bool named) {
  std::ranges::stable_sort(found, std::greater{}, [](const auto& device) {
    const DeviceInfo& info = device->info();
    return std::tuple(info.has_address, !info.is_virtual, info.was_up, info.megabits,
                      !info.placement.far);
  });
  constexpr size_t kMostNames = 8;
  std::vector<std::string> left_out;
  bool missed = named;
  for (auto& device : found) {
    const DeviceInfo& info = device->info();
    if (devices.size() >= most) {
      left_out.push_back(info.name);
      missed = missed || (info.has_address && !info.is_virtual);
      continue;
    }
    if (named && !info.has_address) {
      UCXFT_WARN("%s has no address, and will be used once it has one", info.name.c_str());
    }
    devices.push_back(std::move(device));
  }
  if (!left_out.empty()) {
    ucs_log(missed ? UCS_LOG_LEVEL_WARN : UCS_LOG_LEVEL_INFO,
            "ucxft: a worker has at most %zu rails, so %zu devices are not used: %s%s. Choose with "
            "UCX_NET_DEVICES",
            most, left_out.size(),
            join(std::span(left_out).first(std::min(left_out.size(), kMostNames))).c_str(),
            left_out.size() > kMostNames ? " and more" : "");
  }
}

void mark_backups(Devices& devices, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    bool found = false;
    for (const auto& device : devices) {
      if (is_called(device->info().name, name)) {
        device->keep_as_backup();
        found = true;
      }
    }
    if (!found) {
      UCXFT_WARN("UCX_FAILOVER_BACKUP names %s, which is not among the devices in use",
                 name.c_str());
    }
  }
}

}  // namespace

Devices open_selected_devices(const Config& config) {
  const NameList tls = config.transports();
  check_transport_names(tls);
  DeviceChoice choice(config.net_devices());
  const bool named = config.net_devices().mode == UCS_CONFIG_ALLOW_LIST_ALLOW;
  const auto selects = [&](const std::string& name) { return choice.selects(name); };

  Devices devices = shm::open_devices([&](const std::string& name) {
    return allows(tls, name == "posix" ? kPosix : name == "sysv" ? kSysv : kCma);
  });
  const bool rdma = allows(tls, kMlx5) || allows(tls, kVerbs);
  if (rdma) {
    add_best(devices, open_rdma_ports(tls, config.settings(), selects), kMostRdmaRails, named);
  }
  if (allows(tls, kTcp)) {
    add_best(devices, tcp::open_devices(selects, config.settings().tcp_ports), kMaxRails, named);
  }

  if (rdma || allows(tls, kTcp)) {
    choice.report_missing();
  }
  if (devices.empty() && !allows(tls, kSelf)) {
    throw Error(UCS_ERR_NO_DEVICE, "UCX_TLS and UCX_NET_DEVICES select no usable device");
  }
  mark_backups(devices, config.backup_devices());
  return devices;
}

}  // namespace ucxft
