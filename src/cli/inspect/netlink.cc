#include "netlink.h"

#include <net/if.h>
// net/if.h must come first.
#include <netlink/msg.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>
#include <netlink/route/neighbour.h>

#include <stdexcept>

#include "address.h"

namespace ucxft::inspect {
namespace {

int check(int result) {
  if (result < 0) {
    throw std::runtime_error(std::string("netlink: ") + nl_geterror(result));
  }
  return result;
}

template <typename Object>
std::vector<Object*> objects_of(nl_cache* cache) {
  std::vector<Object*> objects;
  for (nl_object* item = nl_cache_get_first(cache); item != nullptr;
       item = nl_cache_get_next(item)) {
    objects.push_back(reinterpret_cast<Object*>(item));
  }
  return objects;
}

std::string text_of(const nl_addr* address) {
  char text[128]{};
  return address != nullptr ? nl_addr2str(address, text, sizeof(text)) : "";
}

std::string ip_text(const nl_addr* address) {
  const std::string text = text_of(address);
  return text.substr(0, text.find('/'));
}

}  // namespace

Netlink::Netlink() : socket_(nl_socket_alloc(), nl_socket_free) {
  check(socket_ ? nl_connect(socket_.get(), NETLINK_ROUTE) : -NLE_NOMEM);
  nl_socket_disable_auto_ack(socket_.get());
  nl_socket_disable_seq_check(socket_.get());
}

Netlink::Cache Netlink::read(int (*fill)(nl_sock*, nl_cache**)) {
  nl_cache* cache = nullptr;
  check(fill(socket_.get(), &cache));
  return {cache, nl_cache_free};
}

std::vector<Link> Netlink::links() {
  const Cache address_cache = read(rtnl_addr_alloc_cache);
  std::map<int, std::vector<Address>> by_index;
  for (rtnl_addr* address : objects_of<rtnl_addr>(address_cache.get())) {
    by_index[rtnl_addr_get_ifindex(address)].push_back(
        {ip_text(rtnl_addr_get_local(address)),
         static_cast<unsigned>(rtnl_addr_get_prefixlen(address))});
  }

  const Cache link_cache = read(
      [](nl_sock* socket, nl_cache** cache) { return rtnl_link_alloc_cache(socket, 0, cache); });
  std::vector<Link> links;
  for (rtnl_link* link : objects_of<rtnl_link>(link_cache.get())) {
    links.push_back({.name = rtnl_link_get_name(link),
                     .mac = text_of(rtnl_link_get_addr(link)),
                     .mtu = rtnl_link_get_mtu(link),
                     .enabled = (rtnl_link_get_flags(link) & IFF_UP) != 0,
                     .loopback = (rtnl_link_get_flags(link) & IFF_LOOPBACK) != 0,
                     .addresses = by_index[rtnl_link_get_ifindex(link)]});
  }
  return links;
}

std::string Netlink::route(const Address& from, const Address& to, const std::string& through) {
  SocketAddress source(from);
  SocketAddress destination(to);
  const auto bits = static_cast<unsigned char>(source.ip().size() * 8);
  // Without the flag, the kernel takes any address to be on the interface that it is given.
  rtmsg header{.rtm_family = static_cast<unsigned char>(source.family()),
               .rtm_dst_len = bits,
               .rtm_src_len = bits,
               .rtm_flags = through.empty() ? 0U : RTM_F_FIB_MATCH};
  const std::unique_ptr<nl_msg, decltype(&nlmsg_free)> request(nlmsg_alloc_simple(RTM_GETROUTE, 0),
                                                               nlmsg_free);
  check(request ? nlmsg_append(request.get(), &header, sizeof(header), NLMSG_ALIGNTO) : -NLE_NOMEM);
  check(nla_put(request.get(), RTA_SRC, source.ip().size(), source.ip().data()));
  check(nla_put(request.get(), RTA_DST, destination.ip().size(), destination.ip().data()));
  if (!through.empty()) {
    check(nla_put_u32(request.get(), RTA_OIF, if_nametoindex(through.c_str())));
  }
  check(nl_send_auto(socket_.get(), request.get()));

  sockaddr_nl sender{};
  unsigned char* buffer = nullptr;
  check(nl_recv(socket_.get(), &sender, &buffer, nullptr));
  const std::unique_ptr<nlmsghdr, decltype(&free)> reply(reinterpret_cast<nlmsghdr*>(buffer), free);
  if (!reply || reply->nlmsg_type != RTM_NEWROUTE ||
      static_cast<const rtmsg*>(nlmsg_data(reply.get()))->rtm_type != RTN_UNICAST) {
    return "";
  }
  const nlattr* index = nlmsg_find_attr(reply.get(), sizeof(rtmsg), RTA_OIF);
  return index != nullptr ? interface_name(nla_get_u32(index)) : through;
}

Neighbours Netlink::neighbours() {
  const Cache cache = read(rtnl_neigh_alloc_cache);
  std::map<int, std::string> names;
  Neighbours table;
  for (rtnl_neigh* entry : objects_of<rtnl_neigh>(cache.get())) {
    const auto [name, is_new] = names.try_emplace(rtnl_neigh_get_ifindex(entry));
    if (is_new) {
      name->second = interface_name(name->first);
    }
    const int state = rtnl_neigh_get_state(entry);
    table[{name->second, ip_text(rtnl_neigh_get_dst(entry))}] =
        (state & (NUD_INCOMPLETE | NUD_FAILED)) != 0
            ? NeighbourEntry{Neighbour::kSilent}
            : NeighbourEntry{state == NUD_REACHABLE ? Neighbour::kAnswered : Neighbour::kUnknown,
                             text_of(rtnl_neigh_get_lladdr(entry))};
  }
  return table;
}

std::string interface_name(unsigned index) {
  char name[IF_NAMESIZE]{};
  return if_indextoname(index, name) != nullptr ? name : "";
}

}  // namespace ucxft::inspect
