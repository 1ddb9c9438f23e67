#include "uct_verbs/port_monitor.h"

namespace ucxft::verbs {

PortMonitor::PortMonitor(const Port& port, Poller& poller, Listener& listener)
    : port_(port),
      listener_(listener),
      inbox_(port.card().events(), poller, [this] { return handle_events(); }),
      gid_index_(port.active_gid_index()) {}

std::optional<ibv_ah_attr> PortMonitor::path_to(const PortAddress& remote) const {
  return gid_index_ ? std::optional(port_.path_to(remote, *gid_index_)) : std::nullopt;
}

unsigned PortMonitor::handle_events() {
  unsigned handled = 0;
  while (const std::optional<AsyncEvent> event = inbox_.take()) {
    ++handled;
    if (event->qpn) {
      listener_.on_queue_pair_event(*event->qpn, event->type);
      continue;
    }
    // The port is asked, as the event may be old or be about the card's other port.
    const bool was_up = up();
    card_is_dead_ = card_is_dead_ || event->type == IBV_EVENT_DEVICE_FATAL;
    gid_index_ = card_is_dead_ ? std::nullopt : port_.active_gid_index();
    if (up() != was_up) {
      listener_.on_up_changed();
    }
  }
  return handled;
}

}  // namespace ucxft::verbs
