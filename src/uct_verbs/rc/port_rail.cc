#include "uct_verbs/rc/port_rail.h"

#include <utility>

#include "uct_verbs/host_addresses.h"

namespace ucxft::verbs {

PortRail::PortRail(Port its_port, RailOwner& owner, Poller& poller)
    : owner_(owner),
      monitor_(std::move(its_port), poller, *this),
      witness_(port().settings().witness_ports, owner, poller),
      witness_host_(port().address().has_ip() ? in_addr{} : likeliest_ipv4()),
      // No answer goes to a datagram's source, as that would take an address handle for a stranger.
      control_(port(), poller, [this](Bytes message) { owner_.on_control(*this, message); }),
      slots_(port().card()),
      flush_keys_(own(ibv_reg_mr(port().card().domain(), &flush_word_, sizeof(flush_word_),
                                 IBV_ACCESS_REMOTE_READ),
                      "ibv_reg_mr (see ulimit -l)")) {}

RailAddress PortRail::address() const {
  return encode({port().address(), witness_.port(), control_.qpn(), witness_host_});
}

void PortRail::on_port_event(const Port& before) {
  const bool moved = port().address() != before.address();
  if (moved) {
    control_.forget_paths();
  }
  control_.follow_partition();
  if (review() || port().up() != before.up() || moved) {
    owner_.on_rail_event(*this);
  }
}

// A card says nothing when a process dies, so its host is asked over IP.
void PortRail::knock(const RailAddress& to, Bytes message) {
  const std::optional<ControlAddress> remote = decode(to);
  if (remote && remote->port.has_ip()) {
    witness_.knock({port().address().has_ip() ? port().address().gid : IpAddress{}, "",
                    remote->port.gid, remote->witness_port},
                   message);
  } else if (remote && remote->witness_host.s_addr != 0) {
    witness_.knock({{}, "", mapped(remote->witness_host), remote->witness_port}, message);
  }
}

Reach PortRail::reach(const RailAddress& remote, bool /*same_host*/) const {
  const std::optional<ControlAddress> decoded = decode(remote);
  return decoded ? verbs::reach(port().address(), decoded->port) : Reach::kNone;
}

PortAddress PortRail::prepare_path(const RailAddress& remote) {
  monitor_.catch_up();
  if (reach(remote, false) == Reach::kNone) {
    throw Error(UCS_ERR_UNREACHABLE,
                port().name() + ": the remote rail is on another fabric, or malformed");
  }
  return decode(remote)->port;
}

Time PortRail::tick(Time now) { return std::min(monitor_.tick(now), witness_.tick(now)); }

}  // namespace ucxft::verbs
