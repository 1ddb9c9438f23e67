#pragma once

// What ucp.h has gained since UCX 1.13. The other entry points are the same for every version.
// cmake/ucx_features.cmake defines the LACKS_ macros.

#include "ucp/api/access.h"

namespace ucxft::api {

void set_newer_fields(ucp_context_attr_t& attr);
void set_newer_fields(ucp_ep_attr_t& attr, const Endpoint& endpoint);

// Throws Error.
void check_newer_fields(const ucp_mem_map_params_t& params);

// If the access is a pair of scatter-gather lists, starts each entry as a part of the request that
// it returns. Throws Error.
#ifndef LACKS_UCP_DT_LOCAL_SGL_T
Request* start_if_lists(Endpoint& endpoint, const Access& access, const ucp_request_param_t& param);
#else
inline Request* start_if_lists(Endpoint&, const Access&, const ucp_request_param_t&) {
  return nullptr;
}
#endif

}  // namespace ucxft::api
