#include "uct_verbs/plain/device.h"

#include "common/log.h"
#include "uct_verbs/plain/driver.h"
#include "uct_verbs/port_device.h"
#include "uct_verbs/rc/lane_life.h"
#include "uct_verbs/rc/lane_messages.h"

namespace ucxft::verbs::plain {
namespace {

class PlainDevice final : public PortDevice {
 public:
  explicit PlainDevice(const Port& port) : PortDevice(port, "rc_verbs") {
    info_.mode_reason = "only rc_mlx5 can read a card's PSN";
  }

  std::unique_ptr<Rail> open_rail(RailOwner& owner, Poller& poller) override {
    return std::make_unique<RcRail<Driver>>(port(), owner, poller);
  }
};

// Throws Error if the device cannot make a rail.
void try_a_rail(Device& device) {
  struct Nobody final : RailOwner {
    Bytes on_control(Rail& /*rail*/, Bytes /*message*/) override { return {}; }
    void on_refused(Bytes /*message*/) override {}
    void on_rail_event(Rail& /*rail*/) override {}
  } nobody;
  Poller poller;
  static_cast<void>(device.open_rail(nobody, poller));
}

}  // namespace

std::unique_ptr<Device> open_device(const std::shared_ptr<Card>& card, uint8_t number,
                                    const Settings& settings) {
  if (settings.failover_mode == FailoverMode::kToken) {
    throw Error(UCS_ERR_UNSUPPORTED, "UCX_FAILOVER_MODE=token, but " + port_name(*card, number) +
                                         " cannot give tokens: only rc_mlx5 does");
  }
  // Many Ethernet cards are RDMA devices that nobody has set up, and that the site's settings were
  // not meant for. They must not fail a job that other rails can carry.
  try {
    const auto port = Port::open(card, number, settings.gid_index, settings.rc_verbs);
    if (!port) {
      return nullptr;
    }
    auto device = std::make_unique<PlainDevice>(*port);
    try_a_rail(*device);
    return device;
  } catch (const Error& error) {
    UCXFT_WARN("%s is not used: %s", port_name(*card, number).c_str(), error.what());
    return nullptr;
  }
}

}  // namespace ucxft::verbs::plain
