#pragma once

#include <memory>
#include <vector>

#include "ucp/rma/region.h"
#include "ucp/rndv/rail_keys.h"

namespace ucxft {

class Peer;

namespace rma {

// A peer's region, valid on every rail. Operations that have to wait share it with the user.
struct RemoteKey {
  RegionId region = 0;
  Extent extent;
  rndv::RailKeys card_keys;

  // Where the region is in this process, if it is this worker's own or in shared memory.
  std::byte* mapping = nullptr;
  const std::atomic<bool>* mapped = nullptr;
  std::array<std::shared_ptr<const void>, 2> holds;  // on those two

  [[nodiscard]] bool known_stale() const {
    return mapped != nullptr && !mapped->load(std::memory_order_relaxed);
  }
  [[nodiscard]] std::byte* local(uint64_t address) const {
    return mapping + (address - extent.address);
  }

  static std::vector<std::byte> pack(const Region& region);

  // The packed key is self-delimiting and need not be aligned. Throws Error.
  static std::shared_ptr<const RemoteKey> unpack(const void* packed, const Peer& peer);
};

using SharedKey = std::shared_ptr<const RemoteKey>;

}  // namespace rma
}  // namespace ucxft
