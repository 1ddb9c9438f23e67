#include "ucp/protection/cables.h"

#include <fstream>

namespace ucxft::protection {

Placement place_interface(const std::string& interface) {
  const std::filesystem::path entry = "/sys/class/net/" + interface;
  constexpr std::string_view kLower = "lower_";
  std::vector<std::string> below;
  std::error_code ignored;
  for (const auto& item : std::filesystem::directory_iterator(entry, ignored)) {
    if (const std::string name = item.path().filename(); name.starts_with(kLower)) {
      below.push_back(name.substr(kLower.size()));
    }
  }
  if (below.size() == 1) {
    return place_interface(below.front());
  }
  unsigned index = 0;
  std::ifstream(entry / "dev_port") >> index;
  return locate(entry, index);
}

Placement place_device(const DeviceInfo& device) {
  if (device.kind == RailKind::kTcp) {
    return place_interface(device.name);
  }
  const size_t colon = device.name.rfind(':');
  std::string interface;
  std::ifstream("/sys/class/infiniband/" + device.name.substr(0, colon) + "/ports/" +
                device.name.substr(colon + 1) + "/gid_attrs/ndevs/0") >>
      interface;
  return interface.empty() ? device.placement : place_interface(interface);
}

}  // namespace ucxft::protection
