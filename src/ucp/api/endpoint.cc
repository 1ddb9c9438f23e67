#include <algorithm>

#include "ucp/api/entry.h"
#include "ucp/connection.h"

using namespace ucxft;
using namespace ucxft::api;

namespace {

void list_transports(Peer& peer, ucp_transports_t& transports) {
  std::vector<ucp_transport_entry_t> entries;
  if (peer.is_self()) {
    entries.push_back({"self", "memory"});
  } else {
    std::vector<ft::Path> paths = possible_paths(peer.worker(), peer.address());
    choose_straight_paths(paths);
    for (const ft::Path& path : paths) {
      const DeviceInfo& info = peer.worker().context().devices[path.local_rail]->info();
      if (path.straight) {
        entries.push_back({info.transport.c_str(), info.name.c_str()});
      }
    }
  }
  // The caller's entries may be of an older or newer size.
  transports.num_entries = std::min<size_t>(transports.num_entries, entries.size());
  for (size_t i = 0; i < transports.num_entries; ++i) {
    std::memcpy(reinterpret_cast<char*>(transports.entries) + i * transports.entry_size,
                &entries[i], std::min(transports.entry_size, sizeof(entries[i])));
  }
}

}  // namespace

ucs_status_t ucp_ep_create(ucp_worker_h worker, const ucp_ep_params_t* params, ucp_ep_h* ep_p) {
  return as_owner(object(worker), [&] {
    using P = ucp_ep_params_t;
    if ((params->field_mask & (UCP_EP_PARAM_FIELD_SOCK_ADDR | UCP_EP_PARAM_FIELD_CONN_REQUEST)) !=
        0) {
      throw Error(UCS_ERR_UNSUPPORTED, "ucp_ep_create: client-server endpoints are not supported");
    }
    const void* address =
        field_or(*params, UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, &P::address, nullptr);
    require(address != nullptr, "ucp_ep_create: no remote address is given");
    Peer& peer = object(worker).peer_at(Address::unpack(address));
    Endpoint& endpoint = object(worker).open_endpoint(peer);
    const char* name = field_or(*params, UCP_EP_PARAM_FIELD_NAME, &P::name, nullptr);
    endpoint.name = name != nullptr ? name : peer.address().name;
    endpoint.error_handler = field_or(*params, UCP_EP_PARAM_FIELD_ERR_HANDLER, &P::err_handler, {});
    endpoint.user_data = field_or(*params, UCP_EP_PARAM_FIELD_USER_DATA, &P::user_data, nullptr);
    *ep_p = endpoint.handle();
    return UCS_OK;
  });
}

ucs_status_t ucp_ep_query(ucp_ep_h ep, ucp_ep_attr_t* attr) {
  Endpoint& endpoint = object(ep);
  return as_owner(endpoint.peer.worker(), [&] {
    if ((attr->field_mask &
         (UCP_EP_ATTR_FIELD_LOCAL_SOCKADDR | UCP_EP_ATTR_FIELD_REMOTE_SOCKADDR)) != 0) {
      return UCS_ERR_NOT_CONNECTED;
    }
    if ((attr->field_mask & UCP_EP_ATTR_FIELD_NAME) != 0) {
      copy_name(attr->name, endpoint.name);
    }
    if ((attr->field_mask & UCP_EP_ATTR_FIELD_USER_DATA) != 0) {
      attr->user_data = endpoint.user_data;
    }
    if ((attr->field_mask & UCP_EP_ATTR_FIELD_TRANSPORTS) != 0) {
      list_transports(endpoint.peer, attr->transports);
    }
    return UCS_OK;
  });
}

void ucp_ep_print_info(ucp_ep_h ep, FILE* stream) {
  const Peer& peer = object(ep).peer;
  as_owner(peer.worker(), [&] {
    const std::string lanes = peer.connection() != nullptr ? peer.connection()->describe() : "none";
    fprintf(stream, "#\n# UCP endpoint (ucxft)\n#\n#      peer: %s\n#     lanes: %s\n#\n",
            peer.address().name.c_str(), lanes.c_str());
  });
}
