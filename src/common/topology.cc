#include "common/topology.h"

#include <hwloc.h>
#include <hwloc/glibc-sched.h>
#include <hwloc/linux.h>
#include <sched.h>

#include <algorithm>
#include <fstream>
#include <functional>
#include <memory>
#include <string>

namespace ucxft {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

// Reads the card's CPU set alone: loading a whole topology would slow every rank's start.
bool is_far(const std::filesystem::path& card) {
  const Bitmap local(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  const Bitmap ours(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  cpu_set_t affinity;
  if (hwloc_linux_read_path_as_cpumask((card / "local_cpus").c_str(), local.get()) != 0 ||
      sched_getaffinity(0, sizeof(affinity), &affinity) != 0) {
    return false;
  }
  hwloc_cpuset_from_glibc_sched_affinity(nullptr, ours.get(), &affinity, sizeof(affinity));
  return hwloc_bitmap_intersects(local.get(), ours.get()) == 0;
}

uint64_t hash(const std::string& text) { return std::hash<std::string>{}(text); }

// What a VLAN, a bridge or a bond stands on.
std::vector<std::filesystem::path> interfaces_below(const std::filesystem::path& entry) {
  constexpr std::string_view kLower = "lower_";
  std::vector<std::filesystem::path> below;
  std::error_code ignored;
  for (const auto& item : std::filesystem::directory_iterator(entry, ignored)) {
    if (const std::string name = item.path().filename(); name.starts_with(kLower)) {
      below.push_back(entry.parent_path() / name.substr(kLower.size()));
    }
  }
  return below;
}

}  // namespace

Placement locate(const std::filesystem::path& port, unsigned index) {
  std::error_code error;
  const bool is_virtual_function = std::filesystem::exists(port / "device/physfn", error);
  const std::filesystem::path card =
      std::filesystem::canonical(port / (is_virtual_function ? "device/physfn" : "device"), error);
  if (error) {
    return {static_cast<uint32_t>(hash(port)), static_cast<uint32_t>(hash(port) + index), false};
  }
  // A card's ports are functions of one PCI device: 0000:3b:00.0 and 0000:3b:00.1.
  return {static_cast<uint32_t>(hash(card.stem())), static_cast<uint32_t>(hash(card) + index),
          is_far(card)};
}

bool has_card(const std::filesystem::path& entry) {
  std::error_code ignored;
  return std::filesystem::exists(entry / "device", ignored) ||
         std::ranges::any_of(interfaces_below(entry), has_card);
}

Placement locate_interface(const std::filesystem::path& entry) {
  std::vector<std::filesystem::path> below = interfaces_below(entry);
  // A bridge's other ports lead to guests.
  if (std::ranges::any_of(below, has_card)) {
    std::erase_if(below, std::not_fn(has_card));
  }
  if (below.size() == 1) {
    return locate_interface(below.front());
  }
  unsigned index = 0;
  std::ifstream(entry / "dev_port") >> index;
  return locate(entry, index);
}

// A RoCE port shares its cable with its interface, even where sysfs shows no card behind them.
Placement locate_rdma_port(const std::filesystem::path& entry, unsigned number) {
  Placement placement = locate(entry, number - 1);
  if (std::string interface;
      std::ifstream(entry / "ports" / std::to_string(number) / "gid_attrs/ndevs/0") >> interface) {
    placement.connector = locate_interface("/sys/class/net/" + interface).connector;
  }
  return placement;
}

uint64_t network_host_id() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  return hash(boot + std::filesystem::read_symlink("/proc/thread-self/ns/net").string());
}

}  // namespace ucxft
