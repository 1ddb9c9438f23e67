#pragma once

#include <ucp/api/ucp.h>

#include <string>

#include "common/list.h"

namespace ucxft {

class Peer;

// The user's handle on a peer. Its operations belong to the peer, so it can be closed at any time.
struct Endpoint : Link<> {
  Endpoint(Peer& to, uint64_t serial) : peer(to), id(serial) {}

  Peer& peer;
  uint64_t id;
  std::string name;
  ucp_err_handler_t error_handler{};
  void* user_data = nullptr;

  ucp_ep_h handle() { return reinterpret_cast<ucp_ep_h>(this); }

  void report_failure(ucs_status_t status) {
    if (error_handler.cb != nullptr) {
      error_handler.cb(error_handler.arg, handle(), status);
    }
  }
};

}  // namespace ucxft
