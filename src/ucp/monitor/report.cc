#include "ucp/monitor/report.h"

#include <algorithm>

#include "ucp/connection.h"
#include "ucp/worker.h"

namespace ucxft::monitor {
namespace {

ucxft_lane_state_t state_of(const ft::Route& route, Time now) {
  switch (route.slot().state()) {
    case ft::LaneSlot::State::kConnecting:
      return UCXFT_LANE_CONNECTING;
    case ft::LaneSlot::State::kHealthy:
      return route.stalled(now) ? UCXFT_LANE_STALLED : UCXFT_LANE_HEALTHY;
    case ft::LaneSlot::State::kInvalidating:
    case ft::LaneSlot::State::kHeld:
      return UCXFT_LANE_HELD;
    default:
      return UCXFT_LANE_DOWN;
  }
}

bool carries_bulk(const ft::Failover& failover, const ft::Route& route) {
  return std::ranges::count(failover.bulk(), &route) > 0;
}

// What the lanes to all peers say about one rail.
struct Usage {
  bool carries_traffic = false;
  bool misses_a_peer = false;
};

std::vector<Usage> survey(Worker& worker) {
  std::vector<Usage> rails(worker.address().rails.size());
  const Time now = Clock::now();
  worker.for_each_peer([&](const Peer& peer) {
    if (peer.connection() == nullptr || peer.gone()) {
      return;
    }
    const ft::Failover& failover = peer.connection()->failover();
    for (const auto& route : failover.routes()) {
      Usage& rail = rails[route->path().local_rail];
      rail.carries_traffic |=
          route->healthy() &&
          (!peer.connection()->peer_knows_our_address() || failover.holds_order(*route) ||
           carries_bulk(failover, *route) || route->slot().lane()->progress().busy);
      rail.misses_a_peer |=
          route->path().straight && route->path().duty != Duty::kDrained &&
          (route->healthy() ? route->stalled(now) : failover.is_overdue(*route, now));
    }
  });
  return rails;
}

}  // namespace

std::vector<RailReport> report_rails(Worker& worker) {
  const std::vector<Usage> usage = survey(worker);
  std::vector<RailReport> reports;
  for (size_t i = 0; i < usage.size(); ++i) {
    ucxft_rail_state_t state = usage[i].misses_a_peer ? UCXFT_RAIL_DEGRADED : UCXFT_RAIL_UP;
    if (worker.address().rails[i].duty == Duty::kDrained) {
      state = usage[i].carries_traffic ? UCXFT_RAIL_DRAINING : UCXFT_RAIL_DRAINED;
    } else if (!worker.rail(i).up()) {
      state = UCXFT_RAIL_DOWN;
    }
    if (DeviceInfo device = worker.device_info(i); device.leaves_host) {
      reports.push_back(
          {std::move(device), state, worker.rail(i).traffic(), worker.ledger().totals(i)});
    }
  }
  return reports;
}

std::vector<ucxft_lane_t> report_lanes(const Peer& peer) {
  const auto lane_on = [&](const ft::Path& path) {
    return ucxft_lane_t{
        .peer = peer.address().name.c_str(),
        .rail = peer.worker().context().devices[path.local_rail]->info().name.c_str(),
        .state = UCXFT_LANE_DOWN};
  };
  std::vector<ucxft_lane_t> lanes;
  if (peer.connection() == nullptr) {
    std::ranges::transform(straight_paths(peer), std::back_inserter(lanes), lane_on);
    return lanes;
  }
  const ft::Failover& failover = peer.connection()->failover();
  for (const auto& route : failover.routes()) {
    if (route->is_wanted()) {
      ucxft_lane_t& lane = lanes.emplace_back(lane_on(route->path()));
      lane.state = state_of(*route, Clock::now());
      lane.ordered = failover.ordered() == route.get() ? 1 : 0;
      lane.bulk = carries_bulk(failover, *route) ? 1 : 0;
      lane.generation = route->slot().generation().value();
    }
  }
  return lanes;
}

}  // namespace ucxft::monitor
