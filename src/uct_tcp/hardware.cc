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

}  // namespace ucxft::tcp
