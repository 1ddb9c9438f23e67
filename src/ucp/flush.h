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

// The same for reading an offered buffer. A sender that takes its buffer back breaks the cards'
// lanes, so a new one must not read before any withdrawal that is on its way has arrived.
[[nodiscard]] bool clear_withdrawals(Peer& peer);

}  // namespace ucxft
