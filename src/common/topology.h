#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace ucxft {

// Where a port sits in this host.
struct Placement {
  uint32_t failure_domain = 0;  // the same for all ports of one card
  uint32_t connector = 0;       // the same for an RDMA port and its IP interfaces
  bool far = false;             // none of this thread's CPUs is local to the card
};

// `port` is a sysfs class entry, such as /sys/class/net/eth0, and `index` counts its PCI function's
// ports from 0. A port with no card behind it is a failure domain of its own.
Placement locate(const std::filesystem::path& port, unsigned index);

// The same for an entry of /sys/class/net. A VLAN or a bridge counts as the one port below it.
Placement locate_interface(const std::filesystem::path& entry);

// The same for a port of an entry of /sys/class/infiniband. Its number counts from 1.
Placement locate_rdma_port(const std::filesystem::path& entry, unsigned number);

// It is a card's port, or a bond, VLAN or bridge above one.
bool has_card(const std::filesystem::path& entry);

// The same for two processes exactly when they share a kernel and a network namespace.
uint64_t network_host_id();

}  // namespace ucxft
