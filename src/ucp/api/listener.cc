#include "ucp/api/entry.h"

using namespace ucxft;
using namespace ucxft::api;

namespace {

using OwnedRequest = std::unique_ptr<wireup::ConnectionRequest>;

wireup::Listener& listener_of(ucp_listener_h handle) {
  return *reinterpret_cast<wireup::Listener*>(handle);
}

wireup::Listener::OnRequest handler_of(Worker& worker, const ucp_listener_params_t& params) {
  constexpr uint64_t kBoth =
      UCP_LISTENER_PARAM_FIELD_ACCEPT_HANDLER | UCP_LISTENER_PARAM_FIELD_CONN_HANDLER;
  if ((params.field_mask & kBoth) == UCP_LISTENER_PARAM_FIELD_CONN_HANDLER &&
      params.conn_handler.cb != nullptr) {
    // The user owns the request until ucp_ep_create or ucp_listener_reject.
    return [handler = params.conn_handler](OwnedRequest request) {
      handler.cb(reinterpret_cast<ucp_conn_request_h>(request.release()), handler.arg);
    };
  }
  require((params.field_mask & kBoth) == UCP_LISTENER_PARAM_FIELD_ACCEPT_HANDLER &&
              params.accept_handler.cb != nullptr,
          "a listener needs either a connection handler or an accept handler");
  return [&worker, handler = params.accept_handler](OwnedRequest request) {
    guarded([&] { handler.cb(request->accept(worker).handle(), handler.arg); });
  };
}

}  // namespace

ucs_status_t ucp_listener_create(ucp_worker_h worker, const ucp_listener_params_t* params,
                                 ucp_listener_h* listener_p) {
  return as_owner(object(worker), [&] {
    require((params->field_mask & UCP_LISTENER_PARAM_FIELD_SOCK_ADDR) != 0,
            "a listener needs a socket address");
    *listener_p =
        reinterpret_cast<ucp_listener_h>(&object(worker).switchboard().listeners.emplace_back(
            object(worker), params->sockaddr, handler_of(object(worker), *params)));
    return UCS_OK;
  });
}

void ucp_listener_destroy(ucp_listener_h listener) {
  const wireup::Listener* doomed = &listener_of(listener);
  Worker& worker = doomed->worker();
  as_owner(worker, [&] {
    worker.switchboard().listeners.remove_if([&](const auto& each) { return &each == doomed; });
  });
}

ucs_status_t ucp_listener_query(ucp_listener_h listener, ucp_listener_attr_t* attr) {
  set_field(*attr, UCP_LISTENER_ATTR_FIELD_SOCKADDR, attr->sockaddr,
            listener_of(listener).address());
  return UCS_OK;
}

ucs_status_t ucp_listener_reject(ucp_listener_h /*listener*/, ucp_conn_request_h conn_request) {
  OwnedRequest(&object(conn_request))->reject();
  return UCS_OK;
}

ucs_status_t ucp_conn_request_query(ucp_conn_request_h conn_request,
                                    ucp_conn_request_attr_t* attr) {
  const wireup::ConnectionRequest& request = object(conn_request);
  if ((attr->field_mask & UCP_CONN_REQUEST_ATTR_FIELD_CLIENT_ID) != 0 &&
      request.greeting.has_client_id == 0) {
    return UCS_ERR_UNSUPPORTED;
  }
  set_field(*attr, UCP_CONN_REQUEST_ATTR_FIELD_CLIENT_ADDR, attr->client_address,
            wireup::socket_name(request.socket, getpeername));
  set_field(*attr, UCP_CONN_REQUEST_ATTR_FIELD_CLIENT_ID, attr->client_id,
            request.greeting.client_id);
  return UCS_OK;
}
