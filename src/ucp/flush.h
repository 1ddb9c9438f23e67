#pragma once

#include "ucp/peer.h"
#include "ucp/request.h"

namespace ucxft {

// Makes `flush` wait, among its other parts, until the peer's software has received all that was
// sent before. The question travels in the ordered stream, so it survives failovers like any frame.
// `flush.count` is the number of parts; it finishes when the last one does.
void add_flush_part(Request& flush, Peer& peer);

}  // namespace ucxft
