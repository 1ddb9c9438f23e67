#include <algorithm>
#include <numeric>

#include "ucp/api/entry.h"
#include "ucp/api/newer.h"
#include "ucp/connection.h"

using namespace ucxft;
using namespace ucxft::api;

namespace {

using Params = ucp_ep_params_t;

Endpoint& open_endpoint(Worker& worker, const Params& params) {
  const unsigned flags = field_or(params, UCP_EP_PARAM_FIELD_FLAGS, &Params::flags, 0);
  if ((params.field_mask & UCP_EP_PARAM_FIELD_CONN_REQUEST) != 0) {
    return std::unique_ptr<wireup::ConnectionRequest>(&object(params.conn_request))->accept(worker);
  }
  if ((flags & UCP_EP_PARAMS_FLAGS_CLIENT_SERVER) != 0) {
    require((params.field_mask & UCP_EP_PARAM_FIELD_SOCK_ADDR) != 0,
            "ucp_ep_create: a client needs a socket address");
    const bool binds = (params.field_mask & UCP_EP_PARAM_FIELD_LOCAL_SOCK_ADDR) != 0;
    const auto client_id = (flags & UCP_EP_PARAMS_FLAGS_SEND_CLIENT_ID) != 0
                               ? std::optional(worker.client_id())
                               : std::nullopt;
    return *worker.switchboard()
                .dials
                .emplace_back(worker, params.sockaddr, binds ? &params.local_sockaddr : nullptr,
                              client_id)
                .endpoint();
  }
  const void* address =
      field_or(params, UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, &Params::address, nullptr);
  require(address != nullptr, "ucp_ep_create: no remote address is given");
  Peer& peer = worker.peer_at(Address::unpack(address));
  return worker.endpoints().open_next(
      peer, peer.is_self() && (flags & UCP_EP_PARAMS_FLAGS_NO_LOOPBACK) != 0);
}

// Every endpoint fails over and reports errors, whatever its err_mode.
void configure(Endpoint& endpoint, const Params& params) {
  if (const char* name = field_or(params, UCP_EP_PARAM_FIELD_NAME, &Params::name, nullptr)) {
    endpoint.name = std::make_unique<std::string>(name);
  }
  // As in UCX, the handler's argument and the user data are one thing.
  if ((params.field_mask & UCP_EP_PARAM_FIELD_ERR_HANDLER) != 0) {
    endpoint.error_handler = params.err_handler.cb;
    endpoint.user_data = params.err_handler.arg;
  }
  endpoint.user_data =
      field_or(params, UCP_EP_PARAM_FIELD_USER_DATA, &Params::user_data, endpoint.user_data);
  // Other jobs die as one, and gain more from not waiting for each connection.
  if (field_or(params, UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE, &Params::err_mode,
               UCP_ERR_HANDLING_MODE_NONE) != UCP_ERR_HANDLING_MODE_NONE) {
    endpoint.peer->wait_for_first_lane();
  }
  endpoint.worker.roll_call().on_endpoint(endpoint);
}

}  // namespace

ucs_status_t ucp_ep_create(ucp_worker_h worker, const ucp_ep_params_t* params, ucp_ep_h* ep_p) {
  return as_owner(object(worker), [&] {
    Endpoint& endpoint = open_endpoint(object(worker), *params);
    configure(endpoint, *params);
    *ep_p = endpoint.handle();
    return UCS_OK;
  });
}

ucs_status_ptr_t ucp_ep_modify_nb(ucp_ep_h ep, const ucp_ep_params_t* params) {
  return as_owner(object(ep).worker, [&]() -> ucs_status_ptr_t {
    require(
        (params->field_mask & (UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_SOCK_ADDR |
                               UCP_EP_PARAM_FIELD_CONN_REQUEST)) == 0,
        "ucp_ep_modify_nb: an endpoint's peer cannot be changed");
    configure(object(ep), *params);
    return nullptr;
  });
}

ucs_status_t ucp_ep_query(ucp_ep_h ep, ucp_ep_attr_t* attr) {
  Endpoint& endpoint = object(ep);
  return as_owner(endpoint.worker, [&] {
    if (endpoint.sockets) {
      set_field(*attr, UCP_EP_ATTR_FIELD_LOCAL_SOCKADDR, attr->local_sockaddr,
                endpoint.sockets->local);
      set_field(*attr, UCP_EP_ATTR_FIELD_REMOTE_SOCKADDR, attr->remote_sockaddr,
                endpoint.sockets->remote);
    } else if ((attr->field_mask &
                (UCP_EP_ATTR_FIELD_LOCAL_SOCKADDR | UCP_EP_ATTR_FIELD_REMOTE_SOCKADDR)) != 0) {
      return UCS_ERR_NOT_CONNECTED;
    }
    if ((attr->field_mask & UCP_EP_ATTR_FIELD_NAME) != 0) {
      copy_name(attr->name, endpoint.name ? *endpoint.name : endpoint.peer->address().name);
    }
    set_newer_fields(*attr, endpoint);
    return UCS_OK;
  });
}

// A typical latency for the kind of lane, and the rails' nominal speeds.
ucs_status_t ucp_ep_evaluate_perf(ucp_ep_h ep, const ucp_ep_evaluate_perf_param_t* param,
                                  ucp_ep_evaluate_perf_attr_t* attr) {
  return as_owner(object(ep).worker, [&] {
    require((param->field_mask & UCP_EP_PERF_PARAM_FIELD_MESSAGE_SIZE) != 0,
            "ucp_ep_evaluate_perf: no message size is given");
    constexpr std::array kLatencyByKind{0.2e-6, 1e-6, 10e-6};
    constexpr double kMemoryMegabits = 80'000;
    const std::vector<ft::Path> paths = straight_paths(*object(ep).peer);
    const RailKind kind = paths.empty() ? RailKind::kShm : paths.front().kind;
    const double megabits =
        kind == RailKind::kShm
            ? kMemoryMegabits
            : std::accumulate(paths.begin(), paths.end(), 1.0,
                              [&](double sum, const ft::Path& path) {
                                return sum + (path.kind == kind ? path.megabits : 0);
                              });
    set_field(*attr, UCP_EP_PERF_ATTR_FIELD_ESTIMATED_TIME, attr->estimated_time,
              kLatencyByKind.at(static_cast<size_t>(kind)) + param->message_size * 8e-6 / megabits);
    return UCS_OK;
  });
}

void ucp_ep_print_info(ucp_ep_h ep, FILE* stream) {
  as_owner(object(ep).worker, [&] {
    const Peer& peer = *object(ep).peer;
    const std::string lanes = peer.connection() != nullptr ? peer.connection()->describe() : "none";
    fprintf(stream, "#\n# UCP endpoint (ucxft)\n#\n#      peer: %s\n#     lanes: %s\n#\n",
            peer.address().name.c_str(), lanes.c_str());
  });
}
