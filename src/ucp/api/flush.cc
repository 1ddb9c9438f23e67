// Flushing and closing.

#include "ucp/flush.h"

#include "ucp/api/entry.h"

using namespace ucxft;
using namespace ucxft::api;

namespace {

constexpr ucp_request_param_t kNoParam{};

ucs_status_ptr_t flush_endpoint(Endpoint& endpoint, const ucp_request_param_t& param,
                                const Request::Callback& done) {
  Peer& peer = endpoint.peer;
  Request& flush = make_request(peer.worker(), param);
  flush.endpoint = endpoint.id;
  flush.note(peer.gone().value_or(UCS_OK));
  add_flush_part(flush, peer);
  return send_result(flush, flush.count == 0, param, done);
}

ucs_status_ptr_t flush_worker(Worker& worker, const ucp_request_param_t& param,
                              const Request::Callback& done) {
  return as_owner(worker, [&] {
    Request& flush = make_request(worker, param);
    worker.for_each_peer([&](Peer& peer) { add_flush_part(flush, peer); });
    return send_result(flush, flush.count == 0, param, done);
  });
}

}  // namespace

ucs_status_ptr_t ucp_ep_flush_nbx(ucp_ep_h ep, const ucp_request_param_t* param) {
  return as_owner(object(ep).peer.worker(), [&] {
    return flush_endpoint(object(ep), *param, callback(*param, param->cb.send));
  });
}

ucs_status_ptr_t ucp_ep_flush_nb(ucp_ep_h ep, unsigned /*flags*/, ucp_send_callback_t cb) {
  return as_owner(object(ep).peer.worker(),
                  [&] { return flush_endpoint(object(ep), kNoParam, callback(cb)); });
}

ucs_status_t ucp_ep_flush(ucp_ep_h ep) {
  return wait(object(ep).peer.worker(), ucp_ep_flush_nbx(ep, &kNoParam));
}

ucs_status_ptr_t ucp_worker_flush_nbx(ucp_worker_h worker, const ucp_request_param_t* param) {
  return flush_worker(object(worker), *param, callback(*param, param->cb.send));
}

ucs_status_ptr_t ucp_worker_flush_nb(ucp_worker_h worker, unsigned /*flags*/,
                                     ucp_send_callback_t cb) {
  return flush_worker(object(worker), kNoParam, callback(cb));
}

ucs_status_t ucp_worker_flush(ucp_worker_h worker) {
  return wait(object(worker), ucp_worker_flush_nbx(worker, &kNoParam));
}

ucs_status_ptr_t ucp_ep_close_nbx(ucp_ep_h ep, const ucp_request_param_t* param) {
  Endpoint& endpoint = object(ep);
  Worker& worker = endpoint.peer.worker();
  return as_owner(worker, [&] {
    const Request::Callback done = callback(*param, param->cb.send);
    ucs_status_ptr_t result = nullptr;
    if (has(*param, UCP_OP_ATTR_FIELD_FLAGS) && (param->flags & UCP_EP_CLOSE_FLAG_FORCE) != 0) {
      endpoint.peer.cancel(endpoint.id, UCS_ERR_CANCELED);
      result = send_result(make_request(worker, *param), true, *param, done);
    } else {
      result = flush_endpoint(endpoint, *param, done);
    }
    worker.close_endpoint(endpoint);
    return result;
  });
}

ucs_status_ptr_t ucp_ep_close_nb(ucp_ep_h ep, unsigned mode) {
  const ucp_request_param_t param{
      .op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
      .flags = mode == UCP_EP_CLOSE_MODE_FORCE ? uint32_t{UCP_EP_CLOSE_FLAG_FORCE} : 0};
  return ucp_ep_close_nbx(ep, &param);
}

ucs_status_ptr_t ucp_disconnect_nb(ucp_ep_h ep) { return ucp_ep_close_nbx(ep, &kNoParam); }

void ucp_ep_destroy(ucp_ep_h ep) {
  Worker& worker = object(ep).peer.worker();
  wait(worker, ucp_disconnect_nb(ep));
}
