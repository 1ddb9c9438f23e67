#include "uct_verbs/port.h"

#include <ifaddrs.h>
#include <netinet/in.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <vector>

#include "common/log.h"

namespace ucxft::verbs {
namespace {

constexpr int kMaxGids = 256;  // a path's source index is one byte
constexpr uint8_t kInfiniBandSubnetBits = 64;
constexpr uint8_t kHopLimit = 255;

struct GidEntry {
  Gid gid;
  Fabric fabric;
  uint32_t index;
};

std::optional<GidEntry> query_gid(const Card& card, uint8_t port, uint32_t index) {
  ibv_gid_entry entry{};
  if (index >= kMaxGids || ibv_query_gid_ex(card.context(), port, index, &entry, 0) != 0) {
    return std::nullopt;
  }
  const Fabric fabric = entry.gid_type == IBV_GID_TYPE_IB        ? Fabric::kInfiniBand
                        : entry.gid_type == IBV_GID_TYPE_ROCE_V1 ? Fabric::kRoceV1
                                                                 : Fabric::kRoceV2;
  return GidEntry{std::bit_cast<Gid>(entry.gid), fabric, index};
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
std::optional<GidEntry> choose_gid(const std::vector<GidEntry>& entries) {
  const auto best = std::ranges::max_element(entries, {}, [](const GidEntry& entry) {
    const bool link_local = entry.gid[0] == 0xfe && entry.gid[1] == 0x80;
    return std::tuple(entry.fabric == Fabric::kRoceV2, is_ipv4(entry.gid), !link_local);
  });
  return best == entries.end() ? std::nullopt : std::optional(*best);
}

// An IPv4 address is mapped, as in a GID.
Gid as_gid(const sockaddr& address) {
  if (address.sa_family == AF_INET6) {
    return std::bit_cast<Gid>(reinterpret_cast<const sockaddr_in6&>(address).sin6_addr);
  }
  Gid gid{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  std::memcpy(&gid[12], &reinterpret_cast<const sockaddr_in&>(address).sin_addr, sizeof(in_addr));
  return gid;
}

// A RoCE GID is an interface's address. If no interface has it, it is a subnet of its own.
uint8_t roce_subnet_bits(const Gid& gid) {
  ifaddrs* first = nullptr;
  uint8_t bits = 8 * sizeof(Gid);
  if (getifaddrs(&first) != 0) {
    return bits;
  }
  const int family = is_ipv4(gid) ? AF_INET : AF_INET6;
  for (const ifaddrs* item = first; item != nullptr; item = item->ifa_next) {
    if (item->ifa_addr != nullptr && item->ifa_netmask != nullptr &&
        item->ifa_addr->sa_family == family && as_gid(*item->ifa_addr) == gid) {
      const Gid mask = as_gid(*item->ifa_netmask);
      const int mapping_zeros = family == AF_INET ? 80 : 0;
      bits = std::accumulate(mask.begin(), mask.end(), mapping_zeros,
                             [](int sum, uint8_t byte) { return sum + std::popcount(byte); });
    }
  }
  freeifaddrs(first);
  return bits;
}

// Width and speed are each one bit, whose position picks from these tables.
uint32_t megabits_of(const ibv_port_attr& attributes) {
  constexpr std::array<uint32_t, 5> kWires{1, 4, 8, 12, 2};
  constexpr std::array<uint32_t, 9> kWireMegabits{2000,  4000,  8000,   10000, 13636,
                                                  25000, 50000, 100000, 200000};
  const uint32_t speed_bit =
      attributes.active_speed_ex != 0 ? attributes.active_speed_ex : attributes.active_speed;
  const size_t width = std::countr_zero(attributes.active_width);
  const size_t speed = std::countr_zero(speed_bit);
  return kWires[width < kWires.size() ? width : 0] *
         kWireMegabits[speed < kWireMegabits.size() ? speed : 0];
}

}  // namespace

std::string port_name(const Card& card, uint8_t number) {
  return card.name() + ":" + std::to_string(number);
}

std::optional<Port> Port::open(const std::shared_ptr<Card>& card, uint8_t number,
                               std::optional<unsigned> gid_index) {
  const std::string name = port_name(*card, number);
  ibv_port_attr attributes{};
  check(ibv_query_port(card->context(), number, &attributes), "ibv_query_port");
  const bool roce = attributes.link_layer == IBV_LINK_LAYER_ETHERNET;
  const std::optional<GidEntry> gid = gid_index || !roce
                                          ? query_gid(*card, number, gid_index.value_or(0))
                                          : choose_gid(query_gids(*card, number, attributes));
  if (!gid && gid_index && attributes.state == IBV_PORT_ACTIVE) {
    throw Error(UCS_ERR_INVALID_PARAM,
                "UCX_IB_GID_INDEX: " + name + " has no GID " + std::to_string(*gid_index));
  }
  // An InfiniBand port that no subnet manager has seen has LID 0 or the permissive LID.
  if (!gid || (!roce && (attributes.lid == 0 || attributes.lid == UINT16_MAX))) {
    UCXFT_INFO("%s is not used: it has no address", name.c_str());
    return std::nullopt;
  }
  const uint16_t mtu = 128 << attributes.active_mtu;
  if (mtu < kMaxControlMessage) {
    UCXFT_WARN("%s is not used: its MTU of %u is below %zu", name.c_str(), mtu, kMaxControlMessage);
    return std::nullopt;
  }

  Port port;
  port.card_ = card;
  port.number_ = number;
  port.address_ = {.gid = gid->gid,
                   .lid = roce ? uint16_t{0} : attributes.lid,
                   .mtu = mtu,
                   .fabric = gid->fabric,
                   .subnet_bits = roce ? roce_subnet_bits(gid->gid) : kInfiniBandSubnetBits};
  port.gid_index_ = gid->index;
  port.megabits_ = megabits_of(attributes);
  port.needs_global_route_ = roce || (attributes.flags & IBV_QPF_GRH_REQUIRED) != 0;
  return port;
}

std::optional<uint8_t> Port::active_gid_index() const {
  ibv_port_attr attributes{};
  if (ibv_query_port(card_->context(), number_, &attributes) != 0 ||
      attributes.state != IBV_PORT_ACTIVE ||
      (address_.fabric == Fabric::kInfiniBand && attributes.lid != address_.lid)) {
    return std::nullopt;
  }
  const auto is_ours = [this](const GidEntry& entry) {
    return entry.gid == address_.gid && entry.fabric == address_.fabric;
  };
  if (const auto entry = query_gid(*card_, number_, gid_index_); entry && is_ours(*entry)) {
    return gid_index_;
  }
  const std::vector<GidEntry> entries = query_gids(*card_, number_, attributes);
  const auto moved = std::ranges::find_if(entries, is_ours);
  return moved == entries.end() ? std::nullopt : std::optional<uint8_t>(moved->index);
}

ibv_ah_attr Port::path_to(const PortAddress& remote, uint8_t gid_index) const {
  return {.grh = {.dgid = std::bit_cast<ibv_gid>(remote.gid),
                  .sgid_index = gid_index,
                  .hop_limit = kHopLimit},
          .dlid = remote.lid,
          .is_global = static_cast<uint8_t>(needs_global_route_),
          .port_num = number_};
}

}  // namespace ucxft::verbs
