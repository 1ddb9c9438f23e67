// GPU and DPU features. They are exported, or a call would reach stock UCX with our handles.
// Their header came with UCX 1.20 and has changed since. No argument is read, so it is left out.

#include <cstdint>

#include "common/log.h"

namespace {

ucs_status_t unsupported(const char* function) {
  UCXFT_ERROR("%s is not supported: ucxft has no GPU-initiated communication", function);
  return UCS_ERR_UNSUPPORTED;
}

}  // namespace

extern "C" {

ucs_status_t ucp_device_mem_list_create() { return unsupported(__func__); }
ucs_status_t ucp_device_local_mem_list_create() { return unsupported(__func__); }
ucs_status_t ucp_device_remote_mem_list_create() { return unsupported(__func__); }
ucs_status_t ucp_device_counter_init() { return unsupported(__func__); }
void ucp_device_mem_list_release() { unsupported(__func__); }

uint32_t ucp_device_get_mem_list_length() {
  unsupported(__func__);
  return 0;
}

uint64_t ucp_device_counter_read() {
  unsupported(__func__);
  return 0;
}

}  // extern "C"
