#include "uct_mlx5/device.h"

#include <infiniband/mlx5dv.h>

#include <optional>
#include <string>
#include <utility>

#include "common/log.h"
#include "uct_mlx5/rail.h"
#include "uct_mlx5/self_test.h"
#include "uct_verbs/registration_cache.h"

namespace ucxft::mlx5 {
namespace {

class Mlx5Device final : public Device {
 public:
  Mlx5Device(verbs::Port port, bool tokens) : port_(std::move(port)), registrations_(port_.card()) {
    info_ = {.kind = RailKind::kMlx5,
             .transport = "rc_mlx5",
             .name = port_.name(),
             .megabits = port_.megabits(),
             .placement = locate(port_.card().sysfs_path()),
             .tokens = tokens};
  }

  std::unique_ptr<Rail> open_rail(RailOwner& owner, Poller& poller) override {
    return std::make_unique<Mlx5Rail>(port_, owner, poller);
  }

  std::unique_ptr<Registration> register_memory(Bytes memory, bool writable) override {
    return registrations_.get(memory, writable);
  }

  std::unique_ptr<Registration> register_region(Bytes memory, bool writable) override {
    return verbs::register_region(port_.card(), memory, writable);
  }

 private:
  const verbs::Port port_;
  verbs::RegistrationCache registrations_;
};

bool is_mlx5(const verbs::Card& card) { return mlx5dv_is_supported(card.context()->device); }

std::optional<std::string> obstacle_to_tokens(const verbs::Port& port, const Settings& settings) {
  if (!is_mlx5(port.card())) {
    return "it is not an mlx5 card";
  }
  if (settings.indirect_atomic) {
    return "UCX_IB_INDIRECT_ATOMIC=y is set";
  }
  try {
    run_psn_self_test(port);
    return std::nullopt;
  } catch (const Error& error) {
    return std::string("it failed the PSN self-test: ") + error.what();
  }
}

bool decide_on_tokens(const verbs::Port& port, const Settings& settings) {
  if (settings.failover_mode == FailoverMode::kSw) {
    return false;
  }
  const std::optional<std::string> obstacle = obstacle_to_tokens(port, settings);
  if (!obstacle) {
    return true;
  }
  if (settings.failover_mode == FailoverMode::kToken) {
    throw Error(UCS_ERR_UNSUPPORTED, "UCX_FAILOVER_MODE=token, but " + port.name() +
                                         " cannot give tokens: " + *obstacle);
  }
  UCXFT_INFO("%s uses failover mode sw: %s", port.name().c_str(), obstacle->c_str());
  return false;
}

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
        devices.push_back(std::make_unique<Mlx5Device>(*port, decide_on_tokens(*port, settings)));
      }
    }
  }
  return devices;
}

}  // namespace ucxft::mlx5
