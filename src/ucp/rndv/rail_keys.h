#pragma once

#include <array>
#include <optional>

#include "ucp/address.h"
#include "ucp/wire.h"

namespace ucxft::rndv {

// A memory key belongs to one card, so a peer's buffer has one for each of that peer's rails.
using RailKeys = std::array<std::optional<uint32_t>, kMaxRails>;

// Nothing if `bytes` is not a list of RailKeys.
inline std::optional<RailKeys> parse_rail_keys(Bytes bytes) {
  RailKeys keys;
  if (bytes.size() > kMaxRails * sizeof(RailKey)) {
    return std::nullopt;
  }
  for (RailKey entry{}; !bytes.empty();) {
    if (!take(bytes, entry) || entry.rail >= kMaxRails) {
      return std::nullopt;
    }
    keys[entry.rail] = uint32_t{entry.key};
  }
  return keys;
}

}  // namespace ucxft::rndv
