#pragma once

#include <stdexcept>

#include "gtest/common/eventually.h"
#include "gtest/hardware/cards.h"
#include "gtest/uct_verbs/lane_ends.h"
#include "uct_verbs/plain/device.h"

namespace ucxft::test {

// A worker on each of a rail's two ports.
class WorkersOnCards : public TwoWorkers {
 public:
  using OpenDevice = decltype(&verbs::plain::open_device);

  void open(const cards::Rail& rail, OpenDevice open_device, const Settings& settings) {
    for (const std::string& port : {rail.here, rail.there}) {
      const cards::Location location = cards::locate(port);
      if (!devices.emplace_back(open_device(location.card, location.number, settings))) {
        throw std::runtime_error(port + " cannot carry lanes");
      }
    }
    open_rails();
  }

  [[nodiscard]] bool until(const std::function<bool()>& holds,
                           std::chrono::seconds patience = kLongWait) {
    const auto step = [&] {
      for (Worker* worker : {here.get(), there.get()}) {
        worker->poll();
        worker->rail->tick(Clock::now());
      }
      return holds();
    };
    return eventually(step, patience);
  }

  [[nodiscard]] bool delivers_control(const std::string& message,
                                      std::chrono::seconds patience = kLongWait) {
    const auto has_arrived = [&] {
      here->rail->send_control(there->rail->address(), bytes(message), true);
      return !there->control.empty();
    };
    return until(has_arrived, patience);
  }
};

}  // namespace ucxft::test
