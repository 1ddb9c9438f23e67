#include "uct_tcp/device.h"

#include <algorithm>

#include "uct_tcp/hardware.h"
#include "uct_tcp/rail.h"

namespace ucxft::tcp {
namespace {

bool leads_out_by_a_card(const Interface& interface) {
  return interface.address.has_ip() && has_card(sysfs_entry(interface));
}

class TcpDevice final : public Device {
 public:
  TcpDevice(const Interface& interface, bool beside_a_card, PortRange ports) : ports_(ports) {
    info_ = {.kind = RailKind::kTcp,
             .transport = "tcp",
             .name = interface.name,
             .megabits = megabits_of(interface),
             .placement = locate_interface(sysfs_entry(interface)),
             .mode_reason = "TCP has no PSN, so the receiver counts",
             .leaves_host = interface.address.loopback == 0,
             .has_address = interface.address.has_ip(),
             .is_virtual = interface.address.loopback == 0 && !has_card(sysfs_entry(interface)),
             .was_up = interface.carrier};
    // In a container the cards are out of sight, and every interface is virtual.
    info_.is_overlay = info_.is_virtual && (beside_a_card || !interface.may_lead_out);
  }

  std::unique_ptr<Rail> open_rail(RailOwner& owner, Poller& poller) override {
    return std::make_unique<TcpRail>(info_.name, ports_, owner, poller);
  }

 private:
  const PortRange ports_;
};

}  // namespace

std::vector<std::unique_ptr<Device>> open_devices(const DeviceFilter& selected, PortRange ports) {
  std::vector<Interface> interfaces = list_interfaces();
  std::erase_if(interfaces, [&](const Interface& interface) {
    // The ports of a bond or a bridge will never get an address.
    return (!interface.address.has_ip() && interface.has_master) || !selected(interface.name);
  });
  const bool beside_a_card = std::ranges::any_of(interfaces, leads_out_by_a_card);
  std::vector<std::unique_ptr<Device>> devices;
  devices.reserve(interfaces.size());
  for (const Interface& interface : interfaces) {
    devices.push_back(std::make_unique<TcpDevice>(interface, beside_a_card, ports));
  }
  return devices;
}

}  // namespace ucxft::tcp
