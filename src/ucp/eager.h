#pragma once

#include "ucp/peer.h"

namespace ucxft {

// Sends what is left of a message whose first frame has just gone. All of it is sent or queued in
// one go, so nothing comes between the pieces. An error means that it could not be packed.
inline ucs_status_t send_rest(Peer& peer, Buffer& buffer, MutableBytes scratch) {
  while (!buffer.at_end()) {
    const Bytes piece = buffer.read(scratch);
    peer.send(bytes_of(FrameType::kMore), piece, !buffer.at_end() && !piece.empty());
    if (piece.empty()) {
      return UCS_ERR_INVALID_PARAM;
    }
  }
  return UCS_OK;
}

}  // namespace ucxft
