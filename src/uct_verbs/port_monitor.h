#pragma once

#include <cstdint>
#include <optional>

#include "uct_verbs/event_router.h"
#include "uct_verbs/port.h"

namespace ucxft::verbs {

// One rail's view of its port, kept current by the card's async events.
class PortMonitor {
 public:
  class Listener {
   public:
    virtual void on_up_changed() = 0;
    virtual void on_queue_pair_event(uint32_t qpn, ibv_event_type type) = 0;

   protected:
    ~Listener() = default;
  };

  PortMonitor(const Port& port, Poller& poller, Listener& listener);

  [[nodiscard]] const Port& port() const { return port_; }
  [[nodiscard]] bool up() const { return gid_index_.has_value(); }
  [[nodiscard]] EventRouter::Inbox& inbox() { return inbox_; }

  // Nothing while the port is down.
  [[nodiscard]] std::optional<ibv_ah_attr> path_to(const PortAddress& remote) const;

 private:
  unsigned handle_events();

  const Port& port_;
  Listener& listener_;
  EventRouter::Inbox inbox_;  // made before the port is first asked, so that no change is missed
  std::optional<uint8_t> gid_index_;
  bool card_is_dead_ = false;
};

}  // namespace ucxft::verbs
