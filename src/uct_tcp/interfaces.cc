#include "uct_tcp/interfaces.h"

#include <linux/if.h>
#include <netlink/netlink.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>

#include <algorithm>
#include <cstring>

#include "common/error.h"
#include "common/log.h"

namespace ucxft::tcp {
namespace {

using Socket = std::unique_ptr<nl_sock, void (*)(nl_sock*)>;
using Cache = std::unique_ptr<nl_cache, decltype(&nl_cache_free)>;
using LinkObject = std::unique_ptr<rtnl_link, decltype(&rtnl_link_put)>;

void check(int result) {
  if (result < 0) {
    throw Error(UCS_ERR_IO_ERROR, std::string("netlink: ") + nl_geterror(result));
  }
}

Socket open_socket() {
  Socket socket(nl_socket_alloc(), nl_socket_free);
  check(socket ? nl_connect(socket.get(), NETLINK_ROUTE) : -NLE_NOMEM);
  return socket;
}

bool is_usable(rtnl_addr* address) {
  const int family = rtnl_addr_get_family(address);
  const bool link_local = family == AF_INET6 && rtnl_addr_get_scope(address) == RT_SCOPE_LINK;
  return (family == AF_INET || family == AF_INET6) && !link_local &&
         (rtnl_addr_get_flags(address) & IFA_F_TENTATIVE) == 0;
}

Interface describe(rtnl_link* link, rtnl_addr* address) {
  Interface interface{rtnl_link_get_name(link), rtnl_link_get_ifindex(link)};
  const nl_addr* ip = rtnl_addr_get_local(address);
  std::memcpy(interface.address.ip.data(), nl_addr_get_binary_addr(ip), nl_addr_get_len(ip));
  interface.address.family = rtnl_addr_get_family(address);
  interface.address.prefix_bits = rtnl_addr_get_prefixlen(address);
  interface.address.mtu = rtnl_link_get_mtu(link);
  interface.address.loopback = (rtnl_link_get_flags(link) & IFF_LOOPBACK) != 0 ? 1 : 0;
  return interface;
}

}  // namespace

std::vector<Interface> list_interfaces() {
  const Socket socket = open_socket();
  nl_cache* cache = nullptr;
  check(rtnl_link_alloc_cache(socket.get(), AF_UNSPEC, &cache));
  const Cache links(cache, nl_cache_free);
  check(rtnl_addr_alloc_cache(socket.get(), &cache));
  const Cache addresses(cache, nl_cache_free);

  // The kernel lists IPv4 addresses first.
  std::vector<Interface> interfaces;
  for (nl_object* item = nl_cache_get_first(cache); item != nullptr;
       item = nl_cache_get_next(item)) {
    auto* address = reinterpret_cast<rtnl_addr*>(item);
    const int index = rtnl_addr_get_ifindex(address);
    const LinkObject link(rtnl_link_get(links.get(), index), rtnl_link_put);
    if (link && is_usable(address) &&
        std::ranges::count(interfaces, index, &Interface::index) == 0) {
      interfaces.push_back(describe(link.get(), address));
    }
  }
  return interfaces;
}

CarrierWatch::CarrierWatch(std::string name, Poller& poller, std::function<void()> on_change)
    : name_(std::move(name)),
      poller_(poller),
      on_change_(std::move(on_change)),
      events_(open_socket()) {
  check(nl_socket_add_membership(events_.get(), RTNLGRP_LINK));
  up_ = read_carrier();
  poller_.add(nl_socket_get_fd(events_.get()), *this);
}

CarrierWatch::~CarrierWatch() { poller_.remove(nl_socket_get_fd(events_.get()), *this); }

bool CarrierWatch::read_carrier() const {
  rtnl_link* found = nullptr;
  if (rtnl_link_get_kernel(open_socket().get(), 0, name_.c_str(), &found) < 0) {
    return false;
  }
  const LinkObject link(found, rtnl_link_put);
  constexpr unsigned kCarrying = IFF_UP | IFF_LOWER_UP;
  return (rtnl_link_get_flags(found) & kCarrying) == kCarrying;
}

unsigned CarrierWatch::on_ready(uint32_t /*events*/) {
  // Events can overflow, so they only prompt a look at the link itself.
  char discarded = 0;
  while (recv(nl_socket_get_fd(events_.get()), &discarded, 1, MSG_DONTWAIT | MSG_TRUNC) > 0) {
  }
  try {
    if (read_carrier() != up_) {
      up_ = !up_;
      on_change_();
    }
  } catch (const Error& error) {
    UCXFT_WARN("cannot read the carrier of %s: %s", name_.c_str(), error.what());
  }
  return 0;
}

}  // namespace ucxft::tcp
