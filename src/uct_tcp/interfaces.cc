#include "uct_tcp/interfaces.h"

#include <linux/if.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>

#include <algorithm>
#include <cstring>
#include <string_view>
#include <tuple>

#include "common/error.h"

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
  if (!socket || nl_connect(socket.get(), NETLINK_ROUTE) < 0) {
    throw_errno("cannot open a netlink socket");
  }
  return socket;
}

Cache read_addresses(const Socket& socket) {
  nl_cache* cache = nullptr;
  check(rtnl_addr_alloc_cache(socket.get(), &cache));
  return {cache, nl_cache_free};
}

template <typename Object, typename Visitor>
void for_each(const Cache& cache, Visitor visit) {
  for (nl_object* item = nl_cache_get_first(cache.get()); item != nullptr;
       item = nl_cache_get_next(item)) {
    visit(reinterpret_cast<Object*>(item));
  }
}

bool has_carrier(unsigned flags) { return (flags & IFF_UP) != 0 && (flags & IFF_LOWER_UP) != 0; }

bool is_usable(rtnl_addr* address) {
  const int family = rtnl_addr_get_family(address);
  const bool link_local = family == AF_INET6 && rtnl_addr_get_scope(address) == RT_SCOPE_LINK;
  return (family == AF_INET || family == AF_INET6) && !link_local &&
         (rtnl_addr_get_flags(address) & IFA_F_TENTATIVE) == 0;
}

bool may_lead_out(rtnl_link* link) {
  constexpr std::array<std::string_view, 5> kKinds{"veth", "vlan", "macvlan", "ipvlan", "bond"};
  const char* kind = rtnl_link_get_type(link);
  return kind == nullptr || std::ranges::count(kKinds, kind) > 0;
}

IpAddress local_ip(rtnl_addr* address) {
  const nl_addr* local = rtnl_addr_get_local(address);
  const size_t size = std::min<size_t>(nl_addr_get_len(local), sizeof(IpAddress));
  IpAddress ip = kAnyIpv4;
  std::memcpy(ip.data() + ip.size() - size, nl_addr_get_binary_addr(local), size);
  return ip;
}

Interface describe(rtnl_link* link, const Cache& addresses, const IpAddress& current) {
  const unsigned flags = rtnl_link_get_flags(link);
  Interface interface{.name = rtnl_link_get_name(link),
                      .index = rtnl_link_get_ifindex(link),
                      .address = {.mtu = rtnl_link_get_mtu(link),
                                  .loopback = (flags & IFF_LOOPBACK) != 0 ? 1U : 0U},
                      .carrier = has_carrier(flags),
                      .has_master = rtnl_link_get_master(link) != 0,
                      .may_lead_out = may_lead_out(link)};
  std::optional<std::tuple<bool, bool, bool>> best;
  for_each<rtnl_addr>(addresses, [&](rtnl_addr* address) {
    if (rtnl_addr_get_ifindex(address) != interface.index || !is_usable(address)) {
      return;
    }
    const IpAddress ip = local_ip(address);
    const bool lasting = (rtnl_addr_get_flags(address) & (IFA_F_TEMPORARY | IFA_F_DEPRECATED)) == 0;
    if (const std::tuple rank(is_ipv4(ip), lasting, ip == current); rank > best) {
      best = rank;
      interface.address.ip = ip;
      interface.address.prefix_bits = rtnl_addr_get_prefixlen(address) + (is_ipv4(ip) ? 96 : 0);
    }
  });
  return interface;
}

}  // namespace

std::vector<Interface> list_interfaces() {
  const Socket socket = open_socket();
  nl_cache* cache = nullptr;
  check(rtnl_link_alloc_cache(socket.get(), AF_UNSPEC, &cache));
  const Cache links(cache, nl_cache_free);
  const Cache addresses = read_addresses(socket);
  std::vector<Interface> interfaces;
  for_each<rtnl_link>(
      links, [&](rtnl_link* link) { interfaces.push_back(describe(link, addresses, {})); });
  return interfaces;
}

std::optional<Interface> find_interface(const std::string& name, const IpAddress& current) {
  const Socket socket = open_socket();
  rtnl_link* found = nullptr;
  const int result = rtnl_link_get_kernel(socket.get(), 0, name.c_str(), &found);
  if (result == -NLE_NODEV || result == -NLE_OBJ_NOTFOUND) {
    return std::nullopt;
  }
  check(result);
  const LinkObject link(found, rtnl_link_put);
  return describe(found, read_addresses(socket), current);
}

InterfaceWatch::InterfaceWatch(const Interface& interface, Poller& poller, Listener listener)
    : interface_(interface),
      poller_(poller),
      listener_(std::move(listener)),
      events_(open_socket()) {
  check(nl_socket_add_memberships(events_.get(), RTNLGRP_LINK, RTNLGRP_IPV4_IFADDR,
                                  RTNLGRP_IPV6_IFADDR, 0));
  poller_.add(nl_socket_get_fd(events_.get()), *this);
}

InterfaceWatch::~InterfaceWatch() { poller_.remove(nl_socket_get_fd(events_.get()), *this); }

unsigned InterfaceWatch::on_ready(uint32_t /*events*/) {
  alignas(nlmsghdr) std::array<char, 8192> buffer;
  for (;;) {
    int size = static_cast<int>(recv(nl_socket_get_fd(events_.get()), buffer.data(), buffer.size(),
                                     MSG_DONTWAIT | MSG_TRUNC));
    if (size < 0 && errno != ENOBUFS) {
      return 0;
    }
    if (size < 0 || size > std::ssize(buffer)) {
      listener_(false);  // Something was missed.
      continue;
    }
    for (auto* message = reinterpret_cast<nlmsghdr*>(buffer.data()); nlmsg_ok(message, size) != 0;
         message = nlmsg_next(message, &size)) {
      on_message(*message);
    }
  }
}

void InterfaceWatch::on_message(nlmsghdr& message) {
  if (message.nlmsg_type == RTM_NEWADDR || message.nlmsg_type == RTM_DELADDR) {
    const auto* address = static_cast<const ifaddrmsg*>(nlmsg_data(&message));
    if (static_cast<int>(address->ifa_index) == interface_.index) {
      listener_(false);
    }
  } else if (message.nlmsg_type == RTM_NEWLINK || message.nlmsg_type == RTM_DELLINK) {
    const auto* link = static_cast<const ifinfomsg*>(nlmsg_data(&message));
    const nlattr* name = nlmsg_find_attr(&message, sizeof(*link), IFLA_IFNAME);
    if (link->ifi_index == interface_.index) {
      listener_(!has_carrier(link->ifi_flags));
    } else if (name != nullptr && nla_strcmp(name, interface_.name.c_str()) == 0) {
      listener_(false);
    }
  }
}

}  // namespace ucxft::tcp
