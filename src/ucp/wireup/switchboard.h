#pragma once

#include <algorithm>
#include <list>

#include "ucp/wireup/dial.h"
#include "ucp/wireup/listener.h"

namespace ucxft::wireup {

// A worker's listeners, and its clients that have no server yet.
struct Switchboard {
  std::list<Listener> listeners;
  std::list<Dial> dials;

  void on_accept(Peer& server, EndpointId client) {
    for (Dial& dial : dials) {
      if (dial.id() == client) {
        dial.on_accepted(server);
      }
    }
  }

  Time tick(Time now) {
    Time deadline = kNever;
    for (Listener& listener : listeners) {
      deadline = std::min(deadline, listener.tick(now));
    }
    for (Dial& dial : dials) {
      deadline = std::min(deadline, dial.tick(now));
    }
    dials.remove_if([](Dial& dial) { return dial.spent(); });
    return deadline;
  }

  [[nodiscard]] Listener* listener_with_requests() {
    const auto found = std::ranges::find_if(listeners, &Listener::has_requests);
    return found != listeners.end() ? &*found : nullptr;
  }
};

}  // namespace ucxft::wireup
