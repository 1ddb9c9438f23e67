#pragma once

// Carries out a peer's one-sided operations. None runs user code, so the keeper does it while the
// application computes. Each touches mapped memory only, and only as its rights allow.

#include "ucp/peer.h"

namespace ucxft::rma {

// Frames. They throw MalformedFrame.
void on_put(Peer& peer, Bytes frame);
void on_card_put(Peer& peer, Bytes frame);
void on_get(Peer& peer, Bytes frame);
void on_atomic(Peer& peer, Bytes frame);

// A put that comes as bulk data names its region and address.
[[nodiscard]] std::byte* bulk_target(Peer& peer, const BulkHeader& header);
void on_bulk_placed(Peer& peer, const BulkHeader& header);

}  // namespace ucxft::rma
