#include "uct_verbs/port_monitor.h"

namespace ucxft::verbs {

PortMonitor::PortMonitor(Port port, Poller& poller, Listener& listener)
    : port_(std::move(port)),
      listener_(listener),
      inbox_(port_.card().events(), poller, [this] { return handle_events(); }) {
  port_.refresh();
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
    const Port before = port_;
    card_is_dead_ = card_is_dead_ || event->type == IBV_EVENT_DEVICE_FATAL;
    card_is_dead_ ? port_.take_down() : port_.refresh();
    listener_.on_port_event(before);
  }
  return handled;
}

}  // namespace ucxft::verbs
