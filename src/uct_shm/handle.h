#pragma once

#include <ucs/async/async_fwd.h>
#include <uct/api/uct.h>

#include <memory>
#include <string>

#include "common/error.h"

namespace ucxft::shm {

struct Destroy {
  void operator()(uct_md* domain) const { uct_md_close(domain); }
  void operator()(ucs_async_context_t* context) const { ucs_async_context_destroy(context); }
  void operator()(uct_worker* worker) const { uct_worker_destroy(worker); }
  void operator()(uct_iface* interface) const { uct_iface_close(interface); }
  void operator()(uct_ep* endpoint) const { uct_ep_destroy(endpoint); }
  void operator()(uct_md_config_t* config) const { uct_config_release(config); }
  void operator()(uct_iface_config_t* config) const { uct_config_release(config); }
};

template <typename T>
using Handle = std::unique_ptr<T, Destroy>;

// Throws Error if the call failed.
inline void check(ucs_status_t status, const char* call) {
  if (status != UCS_OK) {
    throw Error(status, std::string(call) + ": " + ucs_status_string(status));
  }
}

// Calls a function whose last parameter receives a new object. Throws Error.
template <typename T, typename... Parameters>
Handle<T> create(const char* call, ucs_status_t (*function)(Parameters...), auto... arguments) {
  T* object = nullptr;
  check(function(arguments..., &object), call);
  return Handle<T>(object);
}

}  // namespace ucxft::shm
