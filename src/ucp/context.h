#pragma once

#include <ucp/api/ucp.h>

#include <memory>
#include <string>
#include <vector>

#include "common/rail.h"
#include "common/settings.h"
#include "ucp/rma/region.h"

namespace ucxft {

// The user's part of each request.
struct RequestLayout {
  size_t size = 0;
  ucp_request_init_callback_t init = nullptr;
  ucp_request_cleanup_callback_t cleanup = nullptr;
};

// Only its regions change after ucp_init, so workers share it without a lock.
struct Context {
  std::string name;
  uint64_t features = 0;
  bool shared_by_threads = false;
  RequestLayout request_layout;
  Settings settings;
  std::vector<std::unique_ptr<Device>> devices;  // a worker's rail i is on device i
  rma::Regions regions;
};

}  // namespace ucxft
