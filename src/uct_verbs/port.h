#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "common/settings.h"
#include "common/topology.h"
#include "uct_verbs/address.h"
#include "uct_verbs/card.h"
#include "uct_verbs/partition.h"

namespace ucxft::verbs {

// UCX's name for a port, such as mlx5_0:1.
[[nodiscard]] std::string port_name(const Card& card, uint8_t number);

// A port as it was when it was last asked. Each rail has a copy of its own.
class Port {
 public:
  // Chooses a GID unless `gid_index` names one. Nothing, with a log line, if its MTU is too small.
  // Throws Error, also if an active port lacks the GID or the partition that is asked for.
  [[nodiscard]] static std::optional<Port> open(const std::shared_ptr<Card>& card, uint8_t number,
                                                std::optional<unsigned> gid_index,
                                                const RcSettings& settings);

  // Asks the card. A port that has lost its address is down, and remembers that address.
  // Throws Error for lack of a descriptor, and then knows only whether the link is down.
  void refresh();
  void take_down() { gid_index_.reset(); }

  // Whether the card says so now.
  [[nodiscard]] bool is_still_up() const;

  // Whether the LID, GID and P_Key in use are still the card's. Cheaper than refresh().
  [[nodiscard]] bool is_current() const;

  [[nodiscard]] Card& card() const { return *card_; }
  [[nodiscard]] uint8_t number() const { return number_; }
  [[nodiscard]] std::string name() const { return port_name(*card_, number_); }
  [[nodiscard]] bool up() const { return gid_index_.has_value(); }
  [[nodiscard]] const PortAddress& address() const { return address_; }
  [[nodiscard]] Placement placement() const;
  [[nodiscard]] const RcSettings& settings() const { return settings_; }
  [[nodiscard]] uint16_t pkey_index() const { return partition_.index; }
  [[nodiscard]] uint32_t megabits() const { return megabits_; }
  [[nodiscard]] uint16_t largest_mtu() const { return largest_mtu_; }  // it never changes

  // As Rail::amend.
  void amend(DeviceInfo& info) const;

  // Nothing while the port is down.
  [[nodiscard]] std::optional<ibv_ah_attr> path_to(const PortAddress& remote) const;

 private:
  Port() = default;

  std::shared_ptr<Card> card_;
  uint8_t number_ = 0;
  std::optional<unsigned> wanted_gid_index_;
  RcSettings settings_;
  uint16_t largest_mtu_ = 0;
  PortAddress address_;
  std::optional<uint8_t> gid_index_;  // it may move when an interface goes down and up
  Gid chosen_gid_{};                  // also while it is of no use, as without a LID
  unsigned interface_index_ = 0;      // of that GID
  Partition partition_;
  uint8_t traffic_class_ = 0;
  uint32_t megabits_ = 0;
  bool needs_global_route_ = false;
};

}  // namespace ucxft::verbs
