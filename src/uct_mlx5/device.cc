#include "uct_mlx5/device.h"

#include <utility>

#include "uct_mlx5/token_lane.h"
#include "uct_mlx5/token_trial.h"
#include "uct_verbs/port_device.h"
#include "uct_verbs/rc/lane_life.h"
#include "uct_verbs/rc/lane_messages.h"

namespace ucxft::mlx5 {
namespace {

// Adds `token` mode to an RC rail.
class Mlx5Rail final : public verbs::RcRail<Driver> {
 public:
  Mlx5Rail(const verbs::Port& its_port, TokenTrial& trial, RailOwner& owner, Poller& poller)
      : RcRail(its_port, owner, poller), trial_(trial), tokens_(trial.passes(port())) {}

  void amend(DeviceInfo& info) const override {
    RcRail::amend(info);
    info.tokens = tokens_;
    info.mode_reason = trial_.reason();
  }

  std::unique_ptr<Lane> create_lane(const LaneSpec& spec, LaneOwner& owner) override {
    return spec.tokens ? std::make_unique<TokenLane>(*this, spec, owner)
                       : RcRail::create_lane(spec, owner);
  }

 private:
  bool review() override {
    const bool gave_tokens = std::exchange(tokens_, trial_.passes(port()));
    return tokens_ != gave_tokens;
  }

  TokenTrial& trial_;
  bool tokens_;
};

class Mlx5Device final : public verbs::PortDevice {
 public:
  Mlx5Device(const verbs::Port& port, const Settings& settings)
      : PortDevice(port, "rc_mlx5"), trial_(port, settings) {
    info_.tokens = trial_.passes(port);
  }

  std::unique_ptr<Rail> open_rail(RailOwner& owner, Poller& poller) override {
    return std::make_unique<Mlx5Rail>(port(), trial_, owner, poller);
  }

 private:
  TokenTrial trial_;
};

}  // namespace

bool drives(const verbs::Card& card) {
  return kCanRingDoorbells && mlx5dv_is_supported(card.context()->device);
}

std::unique_ptr<Device> open_device(const std::shared_ptr<verbs::Card>& card, uint8_t number,
                                    const Settings& settings) {
  const auto port = verbs::Port::open(card, number, settings.gid_index, settings.rc_mlx5);
  return port ? std::make_unique<Mlx5Device>(*port, settings) : nullptr;
}

}  // namespace ucxft::mlx5
