#include "ucp/api/entry.h"

using namespace ucxft;
using namespace ucxft::api;

namespace {

template <typename MakeCallback>
ucs_status_ptr_t send(Endpoint& endpoint, const void* data, size_t count,
                      const ucp_request_param_t& param, MakeCallback make_callback) {
  return on_endpoint(endpoint, UCP_FEATURE_STREAM, [&](Peer& /*peer*/) -> ucs_status_ptr_t {
    const auto memory = plain_bytes(data, count, param);
    if (memory && stream::try_send_small(endpoint, *memory)) [[likely]] {
      return nullptr;
    }
    if (has(param, UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL)) {
      return UCS_STATUS_PTR(UCS_ERR_NO_RESOURCE);
    }
    Request& request = make_request(endpoint, param, data, count, Buffer::Direction::kSend);
    stream::send(request, endpoint);
    return send_result(request, param, make_callback());
  });
}

// What arrived before an endpoint failed can still be read.
ucs_status_ptr_t receive(Endpoint& endpoint, void* data, size_t count, size_t* length,
                         const ucp_request_param_t& param, const Request::Callback& done) {
  return as_owner(endpoint.worker, [&] {
    require_feature(endpoint.worker, UCP_FEATURE_STREAM);
    const ucp_datatype_t datatype = datatype_of(param);
    const size_t element = (datatype & UCP_DATATYPE_CLASS_MASK) == UCP_DATATYPE_CONTIG
                               ? datatype >> UCP_DATATYPE_SHIFT
                               : 1;
    Request& request = make_request(endpoint, param, data, count, Buffer::Direction::kReceive);
    request.count = (flags_of(param) & UCP_STREAM_RECV_FLAG_WAITALL) != 0 ? 0 : element;
    request.callback = done;
    if (!stream::receive(request, endpoint)) {
      return request.handle();
    }
    if (length != nullptr) {
      *length = request.info.length;
    }
    return received_result(request, param);
  });
}

}  // namespace

ucs_status_ptr_t ucp_stream_send_nbx(ucp_ep_h ep, const void* buffer, size_t count,
                                     const ucp_request_param_t* param) {
  return send(object(ep), buffer, count, *param, [&] { return callback(*param, param->cb.send); });
}

ucs_status_ptr_t ucp_stream_send_nb(ucp_ep_h ep, const void* buffer, size_t count,
                                    ucp_datatype_t datatype, ucp_send_callback_t cb,
                                    unsigned /*flags*/) {
  return send(object(ep), buffer, count, old_param(datatype), [&] { return callback(cb); });
}

ucs_status_ptr_t ucp_stream_recv_nbx(ucp_ep_h ep, void* buffer, size_t count, size_t* length,
                                     const ucp_request_param_t* param) {
  return receive(object(ep), buffer, count, length, *param,
                 callback(*param, param->cb.recv_stream));
}

ucs_status_ptr_t ucp_stream_recv_nb(ucp_ep_h ep, void* buffer, size_t count,
                                    ucp_datatype_t datatype, ucp_stream_recv_callback_t cb,
                                    size_t* length, unsigned flags) {
  return receive(object(ep), buffer, count, length, old_param(datatype, 0, flags), callback(cb));
}

ucs_status_ptr_t ucp_stream_recv_data_nb(ucp_ep_h ep, size_t* length) {
  return as_owner(object(ep).worker, [&]() -> ucs_status_ptr_t {
    const MutableBytes data = stream::take_data(object(ep));
    *length = data.size();
    return data.empty() ? UCS_STATUS_PTR(object(ep).failed) : data.data();
  });
}

void ucp_stream_data_release(ucp_ep_h ep, void* data) {
  as_owner(object(ep).worker, [&] { stream::release(object(ep).worker, data); });
}

ucs_status_t ucp_stream_recv_request_test(void* request, size_t* length_p) {
  ucp_tag_recv_info_t info{};
  const ucs_status_t status = ucp_tag_recv_request_test(request, &info);
  if (status != UCS_INPROGRESS) {
    *length_p = info.length;
  }
  return status;
}

ssize_t ucp_stream_worker_poll(ucp_worker_h worker, ucp_stream_poll_ep_t* poll_eps, size_t max_eps,
                               unsigned /*flags*/) {
  return as_owner(object(worker), [&] {
    auto& readable = object(worker).endpoints().readable();
    size_t count = 0;
    for (; count < max_eps && !readable.empty(); ++count) {
      Endpoint& endpoint = *readable.pop_front();
      poll_eps[count] = {endpoint.handle(), endpoint.user_data};
    }
    return static_cast<ssize_t>(count);
  });
}
