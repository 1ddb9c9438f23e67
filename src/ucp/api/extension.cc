#include "ucp/api/entry.h"
#include "ucp/connection.h"
#include "ucp/monitor/report.h"
#include "ucxft/ucxft.h"

using namespace ucxft;
using namespace ucxft::api;

const char* ucxft_version() { return UCXFT_VERSION; }

ucs_status_t ucxft_worker_visit_rails(ucp_worker_h worker, ucxft_rail_visitor_t visit, void* arg) {
  return as_owner(object(worker), [&] {
    require(visit != nullptr, "ucxft_worker_visit_rails: the visitor is null");
    for (const monitor::RailReport& rail : monitor::report_rails(object(worker))) {
      const ucxft_rail_t view{.name = rail.device.name.c_str(),
                              .transport = rail.device.transport.c_str(),
                              .state = rail.state,
                              .backup = rail.device.backup ? 1 : 0,
                              .far = rail.device.placement.far ? 1 : 0,
                              .megabits = rail.device.megabits,
                              .failure_domain = rail.device.placement.failure_domain,
                              .mode = rail.mode(),
                              .mode_reason = rail.device.mode_reason.c_str(),
                              .bytes_sent = rail.traffic.sent,
                              .bytes_received = rail.traffic.received,
                              .failovers = rail.totals.failovers,
                              .replayed = rail.totals.replayed,
                              .last_cause = rail.totals.last_cause.c_str(),
                              .last_peer = rail.totals.last_peer.c_str()};
      visit(arg, &view);
    }
    return UCS_OK;
  });
}

ucs_status_t ucxft_ep_visit_lanes(ucp_ep_h ep, ucxft_lane_visitor_t visit, void* arg) {
  return as_owner(object(ep).worker, [&] {
    require(visit != nullptr, "ucxft_ep_visit_lanes: the visitor is null");
    for (const ucxft_lane_t& lane : monitor::report_lanes(*object(ep).peer)) {
      visit(arg, &lane);
    }
    return UCS_OK;
  });
}

ucs_status_t ucxft_worker_set_event_callback(ucp_worker_h worker, ucxft_event_callback_t callback,
                                             void* arg) {
  return as_owner(object(worker), [&] {
    object(worker).ledger().set_callback(callback, arg);
    return UCS_OK;
  });
}

ucs_status_t ucxft_ep_invalidate_lane(ucp_ep_h ep, const char* rail) {
  Worker& worker = object(ep).worker;
  return as_owner(worker, [&] {
    std::optional<size_t> index;
    if (rail != nullptr) {
      const auto& devices = worker.context().devices;
      const auto found = std::ranges::find_if(
          devices, [&](const auto& device) { return device->info().name == rail; });
      if (found == devices.end()) {
        throw Error(UCS_ERR_NO_DEVICE, std::string("this worker has no rail named ") + rail);
      }
      index = found - devices.begin();
    }
    Connection* connection = object(ep).peer->connection();
    return connection != nullptr && connection->drill(index) ? UCS_OK : UCS_ERR_NO_ELEM;
  });
}
