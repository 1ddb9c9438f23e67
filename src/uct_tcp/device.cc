#include "uct_tcp/device.h"

#include "uct_tcp/hardware.h"
#include "uct_tcp/rail.h"

namespace ucxft::tcp {
namespace {

class TcpDevice final : public Device {
 public:
  TcpDevice(const Interface& interface, PortRange ports) : ports_(ports) {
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
  }

  std::unique_ptr<Rail> open_rail(RailOwner& owner, Poller& poller) override {
    return std::make_unique<TcpRail>(info_.name, ports_, owner, poller);
  }

 private:
  const PortRange ports_;
};

}  // namespace

std::vector<std::unique_ptr<Device>> open_devices(const DeviceFilter& selected, PortRange ports) {
  std::vector<std::unique_ptr<Device>> devices;
  for (const Interface& interface : list_interfaces()) {
    // The ports of a bond or a bridge will never get an address.
    if ((interface.address.has_ip() || !interface.has_master) && selected(interface.name)) {
      devices.push_back(std::make_unique<TcpDevice>(interface, ports));
    }
  }
  return devices;
}

}  // namespace ucxft::tcp
