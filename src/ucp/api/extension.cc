#include <arpa/inet.h>
#include <net/if.h>

#include "ucp/api/entry.h"
#include "ucp/connection.h"
#include "ucp/monitor/report.h"
#include "ucxft/ucxft.h"

using namespace ucxft;
using namespace ucxft::api;

namespace {

std::string interface_name(unsigned index) {
  char name[IF_NAMESIZE]{};
  return if_indextoname(index, name) != nullptr ? name : "";
}

std::string text_of(const IpAddress& address) {
  char text[INET6_ADDRSTRLEN]{};
  if (is_ipv4(address)) {
    inet_ntop(AF_INET, &address[sizeof(address) - sizeof(in_addr)], text, sizeof(text));
  } else if (address != IpAddress{}) {
    inet_ntop(AF_INET6, address.data(), text, sizeof(text));
  }
  return text;
}

}  // namespace

const char* ucxft_version() { return UCXFT_VERSION; }

ucs_status_t ucxft_worker_visit_rails(ucp_worker_h worker, ucxft_rail_visitor_t visit, void* arg) {
  return as_owner(object(worker), [&] {
    require(visit != nullptr, "ucxft_worker_visit_rails: the visitor is null");
    for (const monitor::RailReport& rail : monitor::report_rails(object(worker))) {
      const std::string interface = interface_name(rail.device.interface_index);
      const std::string address = text_of(rail.device.address);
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
                              .last_peer = rail.totals.last_peer.c_str(),
                              .interface = interface.c_str(),
                              .address = address.c_str(),
                              .connector = rail.device.placement.connector,
                              .internal = rail.device.is_internal() ? 1 : 0};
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
