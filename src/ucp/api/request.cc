#include "ucp/api/entry.h"

using namespace ucxft;
using namespace ucxft::api;

ucs_status_t ucp_request_check_status(void* request) {
  return Request::from(request).status.load(std::memory_order_acquire);
}

int ucp_request_is_completed(void* request) {
  return ucp_request_check_status(request) != UCS_INPROGRESS ? 1 : 0;
}

ucs_status_t ucp_tag_recv_request_test(void* request, ucp_tag_recv_info_t* info) {
  const ucs_status_t status = Request::from(request).status.load(std::memory_order_acquire);
  if (status != UCS_INPROGRESS && info != nullptr) {
    *info = Request::from(request).info;
  }
  return status;
}

ucs_status_t ucp_request_test(void* request, ucp_tag_recv_info_t* info) {
  return ucp_tag_recv_request_test(request, info);
}

ucs_status_t ucp_request_query(void* request, ucp_request_attr_t* attr) {
  if ((attr->field_mask & UCP_REQUEST_ATTR_FIELD_INFO_STRING) != 0) {
    if ((attr->field_mask & UCP_REQUEST_ATTR_FIELD_INFO_STRING_SIZE) == 0) {
      return UCS_ERR_INVALID_PARAM;
    }
    snprintf(attr->debug_string, attr->debug_string_size, "%zu bytes: %s",
             Request::from(request).buffer.length(),
             ucs_status_string(ucp_request_check_status(request)));
  }
  set_field(*attr, UCP_REQUEST_ATTR_FIELD_STATUS, attr->status, ucp_request_check_status(request));
  set_field(*attr, UCP_REQUEST_ATTR_FIELD_MEM_TYPE, attr->mem_type, UCS_MEMORY_TYPE_HOST);
  return UCS_OK;
}

void* ucp_request_alloc(ucp_worker_h worker) {
  void* request = as_owner(object(worker), [&] {
    Request& made = object(worker).requests().make();
    made.status = UCS_OK;
    return made.handle();
  });
  return UCS_PTR_IS_ERR(request) ? nullptr : request;
}

void ucp_request_release(void* request) {
  Worker& worker = *Request::from(request).worker;
  as_owner(worker, [&] { worker.requests().release(Request::from(request)); });
}

// Unlike a release, this also drops the callback.
[[gnu::flatten]] void ucp_request_free(void* request) {
  Worker& worker = *Request::from(request).worker;
  as_owner(worker, [&] {
    Request::from(request).callback.invoke = nullptr;
    worker.requests().release(Request::from(request));
  });
}

void ucp_request_cancel(ucp_worker_h worker, void* request) {
  as_owner(object(worker), [&] {
    Request& receive = Request::from(request);
    if (receive.posted) {
      object(worker).tags().cancel(receive);
      receive.note(UCS_ERR_CANCELED);
      object(worker).requests().complete(receive);
    }
  });
}

ucs_status_t ucp_dt_create_generic(const ucp_generic_dt_ops_t* ops, void* context,
                                   ucp_datatype_t* datatype_p) {
  return guarded([&] {
    *datatype_p =
        reinterpret_cast<uintptr_t>(new GenericDatatype{*ops, context}) | UCP_DATATYPE_GENERIC;
    return UCS_OK;
  });
}

void ucp_dt_destroy(ucp_datatype_t datatype) {
  if ((datatype & UCP_DATATYPE_CLASS_MASK) == UCP_DATATYPE_GENERIC) {
    delete GenericDatatype::from(datatype);
  }
}
