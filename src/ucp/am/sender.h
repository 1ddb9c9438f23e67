#pragma once

#include "ucp/peer.h"

namespace ucxft::am {

// It must share a frame with an offer. MPICH needs 8000.
inline constexpr size_t kMaxHeader = 8064;

struct Heading {
  EndpointId to;
  uint16_t id;
  uint32_t flags;  // UCP_AM_SEND_FLAG_*
  Bytes header;
};

// The common case, which needs no request. False if the message must go through send().
[[nodiscard]] bool try_send_small(Peer& peer, const Heading& heading, Bytes data);

// Finishes the request once its buffer is free. The header is free on return.
void send(Request& request, Peer& peer, const Heading& heading);

}  // namespace ucxft::am
