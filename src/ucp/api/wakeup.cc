#include <poll.h>

#include "ucp/api/entry.h"

using namespace ucxft;
using namespace ucxft::api;

namespace {

const Wakeup& wakeup_of(ucp_worker_h worker) {
  require_feature(object(worker), UCP_FEATURE_WAKEUP);
  return object(worker).wakeup();
}

}  // namespace

ucs_status_t ucp_worker_get_efd(ucp_worker_h worker, int* fd) {
  return guarded([&] {
    if (wakeup_of(worker).is_external()) {
      return UCS_ERR_UNSUPPORTED;
    }
    *fd = wakeup_of(worker).fd();
    return UCS_OK;
  });
}

ucs_status_t ucp_worker_arm(ucp_worker_h worker) {
  return as_owner(object(worker), [&] {
    require_feature(object(worker), UCP_FEATURE_WAKEUP);
    return object(worker).arm() ? UCS_OK : UCS_ERR_BUSY;
  });
}

// It sleeps outside the handover, so that the keeper looks after the lanes meanwhile.
ucs_status_t ucp_worker_wait(ucp_worker_h worker) {
  const ucs_status_t status = ucp_worker_arm(worker);
  if (status == UCS_OK) {
    pollfd readable{object(worker).wakeup().fd(), POLLIN, 0};
    while (poll(&readable, 1, -1) < 0 && errno == EINTR) {
    }
  }
  return status == UCS_ERR_BUSY ? UCS_OK : status;
}

// It is a hint that the caller polls memory, and may return at any time.
void ucp_worker_wait_mem(ucp_worker_h /*worker*/, void* /*address*/) {}

ucs_status_t ucp_worker_signal(ucp_worker_h worker) {
  return guarded([&] {
    wakeup_of(worker).signal();
    return UCS_OK;
  });
}
