#include "uct_verbs/host_addresses.h"

#include <ifaddrs.h>
#include <net/if.h>

#include <bit>
#include <memory>
#include <numeric>
#include <string_view>

namespace ucxft::verbs {
namespace {

template <typename Visitor>
void for_each_address(int family, Visitor visit) {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) {
    return;
  }
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> list(first, freeifaddrs);
  for (const ifaddrs* item = first; item != nullptr; item = item->ifa_next) {
    if (item->ifa_addr != nullptr && item->ifa_netmask != nullptr &&
        item->ifa_addr->sa_family == family) {
      visit(*item);
    }
  }
}

}  // namespace

uint8_t subnet_bits_of(const IpAddress& address) {
  uint8_t bits = 8 * sizeof(IpAddress);
  for_each_address(is_ipv4(address) ? AF_INET : AF_INET6, [&](const ifaddrs& item) {
    if (ip_of(*item.ifa_addr) == address) {
      const IpAddress mask = ip_of(*item.ifa_netmask);
      const int mapping_zeros = is_ipv4(address) ? 80 : 0;
      bits = std::accumulate(mask.begin(), mask.end(), mapping_zeros,
                             [](int sum, uint8_t byte) { return sum + std::popcount(byte); });
    }
  });
  return bits;
}

// IP over InfiniBand, or else the oldest interface: those of containers come later.
in_addr likeliest_ipv4() {
  in_addr best{};
  int best_rank = 0;
  for_each_address(AF_INET, [&](const ifaddrs& item) {
    const int rank = (item.ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) != IFF_RUNNING ? 0
                     : std::string_view(item.ifa_name).starts_with("ib")            ? 2
                                                                                    : 1;
    if (rank > best_rank) {
      best_rank = rank;
      best = reinterpret_cast<const sockaddr_in*>(item.ifa_addr)->sin_addr;
    }
  });
  return best;
}

}  // namespace ucxft::verbs
