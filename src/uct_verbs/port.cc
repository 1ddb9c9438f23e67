#include "uct_verbs/port.h"

#include <algorithm>
#include <bit>
#include <fstream>
#include <sstream>
#include <vector>

#include "common/log.h"
#include "uct_verbs/host_addresses.h"

namespace ucxft::verbs {
namespace {

constexpr int kMaxGids = 256;  // a path's source index is one byte
constexpr uint8_t kInfiniBandSubnetBits = 64;
constexpr uint8_t kUcxRoceTrafficClass = 106;  // lossless fabrics are set up for it

struct GidEntry {
  Gid gid;
  Fabric fabric;
  uint32_t index;
  unsigned interface_index;  // 0 on InfiniBand
};

std::optional<GidEntry> query_gid(const Card& card, uint8_t port, uint32_t index) {
  ibv_gid_entry entry{};
  const int error =
      index < kMaxGids ? ibv_query_gid_ex(card.context(), port, index, &entry, 0) : EINVAL;
  if (error != 0) {
    if (error != ENODATA) {
      need_a_descriptor("the GIDs of " + port_name(card, port));
    }
    return std::nullopt;
  }
  const Fabric fabric = entry.gid_type == IBV_GID_TYPE_IB        ? Fabric::kInfiniBand
                        : entry.gid_type == IBV_GID_TYPE_ROCE_V1 ? Fabric::kRoceV1
                                                                 : Fabric::kRoceV2;
  return GidEntry{std::bit_cast<Gid>(entry.gid), fabric, index,
                  fabric == Fabric::kInfiniBand ? 0 : entry.ndev_ifindex};
}

std::vector<GidEntry> query_gids(const Card& card, uint8_t port, const ibv_port_attr& attributes) {
  std::vector<GidEntry> entries;
  for (int index = 0; index < std::min(attributes.gid_tbl_len, kMaxGids); ++index) {
    if (const auto entry = query_gid(card, port, index)) {
      entries.push_back(*entry);
    }
  }
  return entries;
}

// RoCE v2 can be routed, and an address that somebody configured beats a link-local one.
std::optional<GidEntry> choose_gid(const std::vector<GidEntry>& entries, const Gid& current) {
  const auto best = std::ranges::max_element(entries, {}, [&](const GidEntry& entry) {
    return std::tuple(entry.fabric == Fabric::kRoceV2, is_ipv4(entry.gid),
                      !is_link_local(entry.gid), entry.gid == current);
  });
  return best == entries.end() ? std::nullopt : std::optional(*best);
}

// NVIDIA's own driver lets an administrator set one for the port.
uint8_t roce_traffic_class(const Card& card, uint8_t port) {
  std::ifstream file(card.sysfs_path() / "tc" / std::to_string(port) / "traffic_class");
  std::string label;
  int value = -1;
  std::getline(file, label, '=') >> value;
  return label == "Global tclass" && value >= 0 ? value : kUcxRoceTrafficClass;
}

uint16_t bytes_of_mtu(ibv_mtu mtu) { return 128 << mtu; }

// Older versions of rdma-core lack the wider field.
uint32_t speed_bit(const auto& attributes) {
  if constexpr (requires { attributes.active_speed_ex; }) {
    if (attributes.active_speed_ex != 0) {
      return attributes.active_speed_ex;
    }
  }
  return attributes.active_speed;
}

// Width and speed are each one bit, whose position picks from these tables.
uint32_t megabits_of(const ibv_port_attr& attributes) {
  constexpr std::array<uint32_t, 5> kWires{1, 4, 8, 12, 2};
  constexpr std::array<uint32_t, 9> kWireMegabits{2000,  4000,  8000,   10000, 13636,
                                                  25000, 50000, 100000, 200000};
  const size_t width = std::countr_zero(attributes.active_width);
  const size_t speed = std::countr_zero(speed_bit(attributes));
  return kWires[width < kWires.size() ? width : 0] *
         kWireMegabits[speed < kWireMegabits.size() ? speed : 0];
}

}  // namespace

std::string port_name(const Card& card, uint8_t number) {
  return card.name() + ":" + std::to_string(number);
}

std::optional<Port> Port::open(const std::shared_ptr<Card>& card, uint8_t number,
                               std::optional<unsigned> gid_index, const RcSettings& settings) {
  const std::string name = port_name(*card, number);
  ibv_port_attr attributes{};
  check(ibv_query_port(card->context(), number, &attributes), "ibv_query_port");
  const bool active = attributes.state == IBV_PORT_ACTIVE;
  if (gid_index && active && !query_gid(*card, number, *gid_index)) {
    throw Error(UCS_ERR_INVALID_PARAM,
                "UCX_IB_GID_INDEX: " + name + " has no GID " + std::to_string(*gid_index));
  }
  if (settings.partition && active && attributes.link_layer != IBV_LINK_LAYER_ETHERNET &&
      !choose_partition(*card, number, attributes.pkey_tbl_len, settings.partition)) {
    std::ostringstream cause;
    cause << "UCX_IB_PKEY: " << name << " is not in partition 0x" << std::hex
          << *settings.partition;
    throw Error(UCS_ERR_INVALID_PARAM, cause.str());
  }
  const uint16_t mtu = bytes_of_mtu(active ? attributes.active_mtu : attributes.max_mtu);
  if (mtu < kMaxControlMessage) {
    UCXFT_WARN("%s is not used: its MTU of %u is below %zu", name.c_str(), mtu, kMaxControlMessage);
    return std::nullopt;
  }
  Port port;
  port.card_ = card;
  port.number_ = number;
  port.wanted_gid_index_ = gid_index;
  port.settings_ = settings;
  port.largest_mtu_ = mtu;
  port.megabits_ = megabits_of(attributes);
  port.refresh();
  return port;
}

void Port::refresh() {
  ibv_port_attr attributes{};
  if (ibv_query_port(card_->context(), number_, &attributes) != 0) {
    take_down();
    return;
  }
  if (attributes.state != IBV_PORT_ACTIVE) {
    take_down();
  }
  const bool roce = attributes.link_layer == IBV_LINK_LAYER_ETHERNET;
  const std::optional<GidEntry> gid =
      wanted_gid_index_ || !roce
          ? query_gid(*card_, number_, wanted_gid_index_.value_or(0))
          : choose_gid(query_gids(*card_, number_, attributes), address_.gid);
  const std::optional<Partition> partition =
      roce ? Partition{}
           : choose_partition(*card_, number_, attributes.pkey_tbl_len, settings_.partition);
  take_down();
  chosen_gid_ = gid ? gid->gid : Gid{};
  interface_index_ = gid ? gid->interface_index : 0;
  const uint16_t mtu = std::min(largest_mtu_, bytes_of_mtu(attributes.active_mtu));
  // An InfiniBand port that no subnet manager has seen has LID 0 or the permissive LID.
  if (!gid || mtu < kMaxControlMessage ||
      (roce ? address_.has_ip() && is_link_local(gid->gid)
            : attributes.lid == 0 || attributes.lid == UINT16_MAX)) {
    return;
  }
  address_ = {.gid = gid->gid,
              .lid = roce ? uint16_t{0} : attributes.lid,
              .mtu = std::min(mtu, settings_.max_mtu),
              .fabric = gid->fabric,
              .subnet_bits = !roce                      ? kInfiniBandSubnetBits
                             : gid->gid == address_.gid ? address_.subnet_bits
                                                        : subnet_bits_of(gid->gid)};
  needs_global_route_ = roce || (attributes.flags & IBV_QPF_GRH_REQUIRED) != 0;
  if (attributes.state == IBV_PORT_ACTIVE && partition) {
    gid_index_ = gid->index;
    partition_ = *partition;
    traffic_class_ = settings_.traffic_class.value_or(
        gid->fabric == Fabric::kRoceV2 ? roce_traffic_class(*card_, number_) : 0);
    megabits_ = megabits_of(attributes);
  }
}

bool Port::is_still_up() const {
  ibv_port_attr attributes{};
  return ibv_query_port(card_->context(), number_, &attributes) == 0 &&
         attributes.state == IBV_PORT_ACTIVE;
}

bool Port::is_current() const {
  ibv_port_attr attributes{};
  if (!up() || ibv_query_port(card_->context(), number_, &attributes) != 0) {
    return false;
  }
  const std::optional<GidEntry> gid = query_gid(*card_, number_, *gid_index_);
  return gid && gid->gid == address_.gid && gid->fabric == address_.fabric &&
         (address_.fabric != Fabric::kInfiniBand ||
          (attributes.lid == address_.lid &&
           query_pkey(*card_, number_, partition_.index) == partition_.pkey));
}

void Port::amend(DeviceInfo& info) const {
  info.megabits = megabits_;
  info.interface_index = interface_index_;
  info.address = chosen_gid_;
}

std::optional<ibv_ah_attr> Port::path_to(const PortAddress& remote) const {
  if (!gid_index_) {
    return std::nullopt;
  }
  return ibv_ah_attr{.grh = {.dgid = std::bit_cast<ibv_gid>(remote.gid),
                             .sgid_index = *gid_index_,
                             .hop_limit = settings_.hop_limit,
                             .traffic_class = traffic_class_},
                     .dlid = remote.lid,
                     .sl = settings_.service_level,
                     .is_global = static_cast<uint8_t>(needs_global_route_),
                     .port_num = number_};
}

Placement Port::placement() const { return locate_rdma_port(card().sysfs_path(), number()); }

}  // namespace ucxft::verbs
