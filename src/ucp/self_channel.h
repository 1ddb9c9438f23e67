#pragma once

#include "common/lane.h"
#include "ucp/peer.h"

namespace ucxft {

// A worker's way to itself. Frames are handled at its next progress. Bulk data needs no channel,
// as the receiver copies it from the sender's buffer.
class SelfChannel final : public Channel {
 public:
  explicit SelfChannel(Peer& self)
      : Channel({.eager_limit = kMaxPiece, .max_bulk = 0, .max_get = 0}), self_(self) {}

  bool send(Bytes header, Bytes payload, bool /*more*/) override {
    constexpr size_t kMostDeferred = size_t{256} << 10;
    if (self_.deferred_bytes() >= kMostDeferred) {
      return false;
    }
    self_.defer(header, payload);
    return true;
  }

  bool send_bulk(const BulkHeader& /*header*/, const std::byte* /*data*/,
                 const Registration* /*registration*/, Completion& /*done*/) override {
    return false;
  }

 private:
  Peer& self_;
};

}  // namespace ucxft
