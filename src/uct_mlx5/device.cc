#include "uct_mlx5/device.h"

#include <utility>

#include "uct_mlx5/rail.h"
#include "uct_mlx5/token_trial.h"
#include "uct_verbs/registration_cache.h"

namespace ucxft::mlx5 {
namespace {

class Mlx5Device final : public Device {
 public:
  Mlx5Device(verbs::Port port, const Settings& settings)
      : port_(std::move(port)), trial_(port_, settings), registrations_(port_.card()) {
    info_ = {.kind = RailKind::kMlx5,
             .transport = "rc_mlx5",
             .name = port_.name(),
             .megabits = port_.megabits(),
             .placement = locate(port_.card().sysfs_path()),
             .tokens = trial_.passes(port_),
             .has_address = port_.address().fabric != verbs::Fabric::kNone,
             .was_up = port_.up()};
  }

  std::unique_ptr<Rail> open_rail(RailOwner& owner, Poller& poller) override {
    return std::make_unique<Mlx5Rail>(port_, trial_, owner, poller);
  }

  std::unique_ptr<Registration> register_memory(Bytes memory, bool writable) override {
    return registrations_.get(memory, writable);
  }

  std::unique_ptr<Registration> register_region(Bytes memory, bool writable) override {
    return verbs::register_region(port_.card(), memory, writable);
  }

 private:
  const verbs::Port port_;
  TokenTrial trial_;
  verbs::RegistrationCache registrations_;
};

}  // namespace

std::vector<std::unique_ptr<Device>> open_devices(const Settings& settings,
                                                  const DeviceFilter& selected) {
  std::vector<std::unique_ptr<Device>> devices;
  for (const std::shared_ptr<verbs::Card>& card : verbs::open_cards()) {
    // Another maker's card is looked at only for `token` mode to refuse it.
    if (!is_mlx5(*card) && settings.failover_mode != FailoverMode::kToken) {
      continue;
    }
    for (int number = 1; number <= card->limits().phys_port_cnt; ++number) {
      if (!selected(verbs::port_name(*card, number))) {
        continue;
      }
      if (const auto port = verbs::Port::open(card, number, settings.gid_index)) {
        devices.push_back(std::make_unique<Mlx5Device>(*port, settings));
      }
    }
  }
  return devices;
}

}  // namespace ucxft::mlx5
