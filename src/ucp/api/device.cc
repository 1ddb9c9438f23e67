// GPU and DPU features. They are exported, or a call would reach stock UCX with our handles.

#include <ucp/api/device/ucp_host.h>

#include "common/log.h"

namespace {

ucs_status_t unsupported(const char* function) {
  UCXFT_ERROR("%s is not supported: ucxft has no GPU-initiated communication", function);
  return UCS_ERR_UNSUPPORTED;
}

}  // namespace

ucs_status_t ucp_device_local_mem_list_create(const ucp_device_mem_list_params_t* /*params*/,
                                              ucp_device_local_mem_list_h* /*mem_list_h*/) {
  return unsupported(__func__);
}

ucs_status_t ucp_device_remote_mem_list_create(const ucp_device_mem_list_params_t* /*params*/,
                                               ucp_device_remote_mem_list_h* /*mem_list_h*/) {
  return unsupported(__func__);
}

uint32_t ucp_device_get_mem_list_length(const void* /*mem_list_h*/) {
  unsupported(__func__);
  return 0;
}

void ucp_device_mem_list_release(void* /*mem_list_h*/) { unsupported(__func__); }

ucs_status_t ucp_device_counter_init(ucp_worker_h /*worker*/,
                                     const ucp_device_counter_params_t* /*params*/,
                                     void* /*counter_ptr*/) {
  return unsupported(__func__);
}

uint64_t ucp_device_counter_read(ucp_worker_h /*worker*/,
                                 const ucp_device_counter_params_t* /*params*/,
                                 void* /*counter_ptr*/) {
  unsupported(__func__);
  return 0;
}
