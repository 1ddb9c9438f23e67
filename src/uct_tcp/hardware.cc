#include "uct_tcp/hardware.h"

#include <fstream>

namespace ucxft::tcp {
namespace {

// Within a host nothing beats loopback.
constexpr uint32_t kLoopbackMegabits = 10'000'000;
constexpr uint32_t kUnknownMegabits = 10'000;

}  // namespace

std::filesystem::path sysfs_entry(const Interface& interface) {
  return "/sys/class/net/" + interface.name;
}

uint32_t megabits_of(const Interface& interface) {
  if (interface.address.loopback != 0) {
    return kLoopbackMegabits;
  }
  int64_t speed = 0;
  std::ifstream(sysfs_entry(interface) / "speed") >> speed;
  return speed > 0 ? static_cast<uint32_t>(speed) : kUnknownMegabits;
}

bool has_card(const std::filesystem::path& entry) {
  std::error_code ignored;
  for (const auto& item : std::filesystem::directory_iterator(entry, ignored)) {
    const std::string name = item.path().filename();
    if (name == "device" || (name.starts_with("lower_") && has_card(item.path()))) {
      return true;
    }
  }
  return false;
}

}  // namespace ucxft::tcp
