#pragma once

#include "ucp/peer.h"
#include "ucp/rma/remote_key.h"

namespace ucxft::rma {

// The caller has checked each access against the key.

// These do the whole operation at once, if that is possible, and need no request.
[[nodiscard]] bool try_put(Peer& peer, Bytes data, const RemoteKey& key, uint64_t address);
[[nodiscard]] bool try_get(Peer& peer, MutableBytes to, const RemoteKey& key, uint64_t address);
[[nodiscard]] bool try_atomic(Peer& peer, const Atomic& atomic, std::byte* result,
                              const RemoteKey& key, uint64_t address);

// These finish the request when its buffer is free or filled. An atomic fetches if it has a buffer.
void put(Request& request, Peer& peer, const SharedKey& key, uint64_t address);
void get(Request& request, Peer& peer, const SharedKey& key, uint64_t address);
void atomic(Request& request, Peer& peer, const Atomic& atomic, const SharedKey& key,
            uint64_t address);

// Sends `data` for the peer's software to write.
void put_as_frames(Peer& peer, Bytes data, RegionId region, uint64_t address);

// Logs a failure. If the user has let go of the request, as ucp_put_nbi does, the next flush tells.
void note_end(Peer& peer, const Request* request, ucs_status_t status);

// Frames. They throw MalformedFrame.
void on_reply(Peer& peer, Bytes frame);
void on_fault(Peer& peer, Bytes frame);

}  // namespace ucxft::rma
