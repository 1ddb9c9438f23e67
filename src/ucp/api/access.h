#pragma once

#include "ucp/api/entry.h"

namespace ucxft::api {

[[noreturn]] void refuse_access(const rma::RemoteKey& key, uint64_t address, uint64_t length);

// Fails an access that the key does not allow, before anything is sent. Throws Error.
inline const rma::SharedKey& checked_key(ucp_rkey_h rkey, uint64_t address, uint64_t length,
                                         uint8_t rights) {
  require(rkey != nullptr, "the remote key is null");
  const rma::RemoteKey& key = *object(rkey);
  if (!key.extent.allows(address, length, rights) || key.known_stale()) [[unlikely]] {
    refuse_access(key, address, length);
  }
  return object(rkey);
}

// For the calls that return no request: the operation goes on, and a flush waits for it.
inline ucs_status_t let_go(ucs_status_ptr_t result) {
  if (UCS_PTR_IS_PTR(result)) {
    ucp_request_free(result);
  }
  return UCS_PTR_STATUS(result);
}

}  // namespace ucxft::api
