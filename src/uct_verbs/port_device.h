#pragma once

#include <memory>
#include <string>
#include <utility>

#include "common/rail.h"
#include "uct_verbs/port.h"
#include "uct_verbs/registration_cache.h"

namespace ucxft::verbs {

// An RDMA port as a Device, all but its rails.
class PortDevice : public Device {
 public:
  std::unique_ptr<Registration> register_memory(Bytes memory, bool writable) final {
    return registrations_.get(memory, writable);
  }

  std::unique_ptr<Registration> register_region(Bytes memory, bool writable) final {
    return verbs::register_region(port_.card(), memory, writable);
  }

 protected:
  PortDevice(Port port, std::string transport)
      : port_(std::move(port)), registrations_(port_.card()) {
    info_ = {.kind = RailKind::kRdma,
             .transport = std::move(transport),
             .name = port_.name(),
             .megabits = port_.megabits(),
             .placement = port_.placement(),
             .leaves_host = true,
             .has_address = port_.address().fabric != Fabric::kNone,
             .was_up = port_.up()};
  }

  [[nodiscard]] const Port& port() const { return port_; }

 private:
  const Port port_;
  RegistrationCache registrations_;
};

}  // namespace ucxft::verbs
