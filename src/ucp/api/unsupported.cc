// The rest of the ABI. Each function must be exported, or the call would reach stock UCX with our
// handles. They read no argument, so this file declares none and does not include ucp.h.

#include <sys/types.h>

#include <cstdint>

#include "common/log.h"

namespace {

ucs_status_t unsupported(const char* function) {
  UCXFT_ERROR("%s is not supported", function);
  return UCS_ERR_UNSUPPORTED;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names to declare
#define RETURNS_STATUS(name) \
  extern "C" ucs_status_t name() { return unsupported(#name); }
#define RETURNS_POINTER(name) \
  extern "C" ucs_status_ptr_t name() { return UCS_STATUS_PTR(unsupported(#name)); }
#define RETURNS_NOTHING(name) \
  extern "C" void name() { unsupported(#name); }
#define RETURNS_ZERO(name)     \
  extern "C" uint64_t name() { \
    unsupported(#name);        \
    return 0;                  \
  }
// NOLINTEND(bugprone-macro-parentheses)

extern "C" ssize_t ucp_stream_worker_poll() { return unsupported(__func__); }

RETURNS_NOTHING(ucp_am_data_release)
RETURNS_NOTHING(ucp_device_mem_list_release)
RETURNS_NOTHING(ucp_listener_destroy)
RETURNS_NOTHING(ucp_mem_print_info)
RETURNS_NOTHING(ucp_memh_buffer_release)
RETURNS_NOTHING(ucp_rkey_buffer_release)
RETURNS_NOTHING(ucp_rkey_destroy)
RETURNS_NOTHING(ucp_stream_data_release)
RETURNS_NOTHING(ucp_worker_wait_mem)
RETURNS_POINTER(ucp_am_recv_data_nbx)
RETURNS_POINTER(ucp_am_send_nb)
RETURNS_POINTER(ucp_am_send_nbx)
RETURNS_POINTER(ucp_atomic_fetch_nb)
RETURNS_POINTER(ucp_atomic_op_nbx)
RETURNS_POINTER(ucp_ep_modify_nb)
RETURNS_POINTER(ucp_get_nb)
RETURNS_POINTER(ucp_get_nbx)
RETURNS_POINTER(ucp_put_nb)
RETURNS_POINTER(ucp_put_nbx)
RETURNS_POINTER(ucp_stream_recv_data_nb)
RETURNS_POINTER(ucp_stream_recv_nb)
RETURNS_POINTER(ucp_stream_recv_nbx)
RETURNS_POINTER(ucp_stream_send_nb)
RETURNS_POINTER(ucp_stream_send_nbx)
RETURNS_STATUS(ucp_atomic_add32)
RETURNS_STATUS(ucp_atomic_add64)
RETURNS_STATUS(ucp_atomic_cswap32)
RETURNS_STATUS(ucp_atomic_cswap64)
RETURNS_STATUS(ucp_atomic_fadd32)
RETURNS_STATUS(ucp_atomic_fadd64)
RETURNS_STATUS(ucp_atomic_post)
RETURNS_STATUS(ucp_atomic_swap32)
RETURNS_STATUS(ucp_atomic_swap64)
RETURNS_STATUS(ucp_conn_request_query)
RETURNS_STATUS(ucp_device_counter_init)
RETURNS_STATUS(ucp_device_local_mem_list_create)
RETURNS_STATUS(ucp_device_remote_mem_list_create)
RETURNS_STATUS(ucp_ep_evaluate_perf)
RETURNS_STATUS(ucp_ep_rkey_unpack)
RETURNS_STATUS(ucp_get)
RETURNS_STATUS(ucp_get_nbi)
RETURNS_STATUS(ucp_listener_create)
RETURNS_STATUS(ucp_listener_query)
RETURNS_STATUS(ucp_listener_reject)
RETURNS_STATUS(ucp_mem_advise)
RETURNS_STATUS(ucp_mem_map)
RETURNS_STATUS(ucp_mem_query)
RETURNS_STATUS(ucp_mem_unmap)
RETURNS_STATUS(ucp_memh_pack)
RETURNS_STATUS(ucp_put)
RETURNS_STATUS(ucp_put_nbi)
RETURNS_STATUS(ucp_rkey_compare)
RETURNS_STATUS(ucp_rkey_pack)
RETURNS_STATUS(ucp_rkey_ptr)
RETURNS_STATUS(ucp_stream_recv_request_test)
RETURNS_STATUS(ucp_worker_arm)
RETURNS_STATUS(ucp_worker_get_efd)
RETURNS_STATUS(ucp_worker_set_am_handler)
RETURNS_STATUS(ucp_worker_set_am_recv_handler)
RETURNS_STATUS(ucp_worker_signal)
RETURNS_STATUS(ucp_worker_wait)
RETURNS_ZERO(ucp_device_counter_read)
RETURNS_ZERO(ucp_device_get_mem_list_length)
