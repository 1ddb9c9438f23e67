#pragma once

// What ucxft adds to UCP, for programs that link it. docs/api.md has an example.
//
// These calls follow the worker's thread mode, as UCP's do. A structure is lent to a visitor or a
// callback, strings and all, for that call only. Later versions add members at the end.

#include <stdint.h>  // NOLINT(modernize-deprecated-headers): this is C too
#include <ucp/api/ucp.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-use-using, readability-identifier-naming): C, in the style of ucp.h

// ucxft's own version, such as "0.1.0". ucp_get_version gives that of the UCP ABI. A program can
// look this symbol up to learn whether ucxft is loaded.
const char* ucxft_version(void);

typedef enum ucxft_rail_state {
  UCXFT_RAIL_UP,
  UCXFT_RAIL_DOWN,      // no carrier, or no address
  UCXFT_RAIL_DRAINING,  // its traffic is moving to other rails
  UCXFT_RAIL_DRAINED,   // it carries traffic only if no other rail can
  UCXFT_RAIL_DEGRADED,  // it has a carrier, but some peer no longer answers over it
} ucxft_rail_state_t;

// A network port or interface, as one worker uses it. Shared memory and loopback are not listed.
typedef struct ucxft_rail {
  const char* name;       // as in UCX_NET_DEVICES
  const char* transport;  // as in UCX_TLS
  ucxft_rail_state_t state;
  int backup;  // UCX_FAILOVER_BACKUP names it
  int far;     // none of the process's CPUs is local to its card
  uint32_t megabits;
  uint32_t failure_domain;  // the same for the ports of one card
  const char* mode;         // "token" or "sw"
  const char* mode_reason;
  uint64_t bytes_sent;
  uint64_t bytes_received;
  uint64_t failovers;
  uint64_t replayed;       // frames and transfers, in all failovers
  const char* last_cause;  // empty before the first failover
  const char* last_peer;
  const char* interface;  // the kernel's; empty on InfiniBand
  const char* address;    // its IP address or GID; empty if it has none
  uint32_t connector;     // the same for the rails on one cable, such as a RoCE port and its VLANs
  int internal;           // it has no cable of its own to other hosts, and counts as no path
} ucxft_rail_t;

typedef enum ucxft_lane_state {
  UCXFT_LANE_DOWN,
  UCXFT_LANE_CONNECTING,
  UCXFT_LANE_HEALTHY,
  UCXFT_LANE_STALLED,  // it is kept, but its data does not move
  UCXFT_LANE_HELD,     // it has failed, and the two ends are exchanging tokens
} ucxft_lane_state_t;

// A path from one of our rails to one of a peer's, and the lane over it.
typedef struct ucxft_lane {
  const char* peer;  // host:pid
  const char* rail;
  ucxft_lane_state_t state;
  int ordered;          // it carries the messages, puts and atomics
  int bulk;             // it carries a share of the long transfers
  uint32_t generation;  // grows by one with each rebuild
} ucxft_lane_t;

typedef enum ucxft_event_type {
  UCXFT_EVENT_FAILOVER,  // a lane was lost, and what it had not delivered is replayed
  UCXFT_EVENT_RECOVERY,  // it has been rebuilt
} ucxft_event_type_t;

typedef struct ucxft_event {
  ucxft_event_type_t type;
  const char* rail;
  const char* peer;
  const char* cause;
  const char* moved_to;  // a rail; empty if the traffic waits for one, and in a recovery
  uint64_t replayed;
  double seconds;  // the pause of a failover, or how long a recovered lane was down
} ucxft_event_t;

typedef void (*ucxft_rail_visitor_t)(void* arg, const ucxft_rail_t* rail);
typedef void (*ucxft_lane_visitor_t)(void* arg, const ucxft_lane_t* lane);
typedef void (*ucxft_event_callback_t)(void* arg, const ucxft_event_t* event);

// NOLINTEND(modernize-use-using, readability-identifier-naming)

// These two visit a snapshot, so the visitor may call anything. An endpoint's lanes are all down
// until its first use.
ucs_status_t ucxft_worker_visit_rails(ucp_worker_h worker, ucxft_rail_visitor_t visit, void* arg);
ucs_status_t ucxft_ep_visit_lanes(ucp_ep_h ep, ucxft_lane_visitor_t visit, void* arg);

// The callback runs inside ucp_worker_progress, after the event, and may call anything but
// ucp_worker_destroy. Of the events between two calls of progress, the last 4,096 are kept. NULL
// removes it.
ucs_status_t ucxft_worker_set_event_callback(ucp_worker_h worker, ucxft_event_callback_t callback,
                                             void* arg);

// A drill: breaks the endpoint's lanes on `rail`, or its ordered lane if `rail` is NULL. They fail
// over and are rebuilt like any other. UCS_ERR_NO_ELEM if no such lane is healthy, and
// UCS_ERR_NO_DEVICE if there is no such rail.
ucs_status_t ucxft_ep_invalidate_lane(ucp_ep_h ep, const char* rail);

#ifdef __cplusplus
}
#endif
