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

// One put or get, as the user gave it.
struct Access {
  Buffer::Direction direction;
  const void* data;
  size_t count;
  uint64_t address;
  ucp_rkey_h rkey;

  [[nodiscard]] bool is_put() const { return direction == Buffer::Direction::kSend; }
  [[nodiscard]] const rma::SharedKey& key(size_t length) const {
    return checked_key(rkey, address, length, is_put() ? rma::kWrite : rma::kRead);
  }
};

// A bad access finishes the request with its error.
void submit(Request& request, Peer& peer, const Access& access);

// For the calls that return no request: the operation goes on, and a flush waits for it.
inline ucs_status_t let_go(ucs_status_ptr_t result) {
  if (UCS_PTR_IS_PTR(result)) {
    ucp_request_free(result);
  }
  return UCS_PTR_STATUS(result);
}

}  // namespace ucxft::api
