#pragma once

#include "ucp/peer.h"
#include "ucp/request.h"

namespace ucxft {

// Makes `flush` wait, among its other parts, until all that was sent to the peer has arrived and
// every one-sided operation has taken effect.
void add_flush_part(Request& flush, Peer& peer);

// What is submitted from now on takes effect after the one-sided operations before it.
void fence(Peer& peer);

// Whether an operation may go outside the ordered stream. If not, it finds out when that is so.
[[nodiscard]] bool clear_fences(Peer& peer);

}  // namespace ucxft
