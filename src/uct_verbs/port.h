#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "uct_verbs/address.h"
#include "uct_verbs/card.h"

namespace ucxft::verbs {

// UCX's name for a port, such as mlx5_0:1.
[[nodiscard]] std::string port_name(const Card& card, uint8_t number);

// A port and the address that it had when it was opened. It never changes, so threads share it.
class Port {
 public:
  // Chooses a GID unless `gid_index` names one. Nothing, with a log line, if the port has no
  // address or too small an MTU. Throws Error, also for a `gid_index` that names no GID.
  [[nodiscard]] static std::optional<Port> open(const std::shared_ptr<Card>& card, uint8_t number,
                                                std::optional<unsigned> gid_index);

  [[nodiscard]] Card& card() const { return *card_; }
  [[nodiscard]] uint8_t number() const { return number_; }
  [[nodiscard]] std::string name() const { return port_name(*card_, number_); }
  [[nodiscard]] const PortAddress& address() const { return address_; }
  [[nodiscard]] uint32_t megabits() const { return megabits_; }

  // Asks the card. Nothing if the port is down or has lost its address; otherwise the index of its
  // GID, which may move when an interface goes down and up.
  [[nodiscard]] std::optional<uint8_t> active_gid_index() const;

  [[nodiscard]] ibv_ah_attr path_to(const PortAddress& remote, uint8_t gid_index) const;

 private:
  Port() = default;

  std::shared_ptr<Card> card_;
  uint8_t number_ = 0;
  PortAddress address_;
  uint32_t gid_index_ = 0;
  uint32_t megabits_ = 0;
  bool needs_global_route_ = false;
};

}  // namespace ucxft::verbs
