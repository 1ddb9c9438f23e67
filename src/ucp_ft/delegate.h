#pragma once

#include <memory>
#include <string>

#include "common/clock.h"
#include "common/lane.h"
#include "ucp_ft/control_message.h"
#include "ucp_ft/path.h"

namespace ucxft::ft {

struct FailoverReport {
  const Path& path;
  const std::string& cause;
  size_t replayed;
  Duration pause;
  const Path* moved_to;  // null if the traffic must wait for a lane
};

// Everything that the failover layer does to the world. No call may re-enter that layer.
class Delegate {
 public:
  virtual void send_control(const Path& path, const ControlMessage& message) = 0;
  [[nodiscard]] virtual bool rail_is_up(const Path& path) const = 0;

  // Null if it cannot be made.
  virtual std::unique_ptr<Lane> create_lane(const Path& path, Generation generation) = 0;

  // Takes over each undelivered operation of a purge, in order. When the purge has ended, its
  // frames go ahead of all that are waiting, even those of an unfinished replay.
  virtual ucs_status_t replay(const Path& path, const Operation& operation) = 0;
  virtual void on_purge_end() = 0;

  virtual void on_failover(const FailoverReport& report) = 0;
  virtual void on_recovery(const Path& path, const std::string& cause, Duration down) = 0;
  virtual void on_long_outage(Duration length) = 0;

  // Once, after every lane is destroyed. UCS_OK means that the peer left in good order.
  virtual void on_peer_gone(ucs_status_t status, const std::string& cause) = 0;

 protected:
  ~Delegate() = default;
};

}  // namespace ucxft::ft
