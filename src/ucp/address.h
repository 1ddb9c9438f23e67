#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "common/rail.h"

namespace ucxft {

// So that an address fits into one control message.
inline constexpr size_t kMaxRails = 16;

// MPICH copies this much from an address, whatever its length.
inline constexpr size_t kAddressAllocation = 4096;

struct RailEntry {
  RailKind kind;
  uint8_t tokens;
  uint8_t far;
  Duty duty;
  uint32_t megabits;
  uint32_t failure_domain;
  RailAddress address;

  bool operator==(const RailEntry&) const = default;
};

inline constexpr size_t kMaxPackedAddress = 80 + kMaxRails * sizeof(RailEntry);

// What a peer needs in order to reach a worker.
struct Address {
  uint64_t worker = 0;
  uint64_t secret = 0;
  uint64_t host = 0;
  std::string name;  // host:pid, for logs
  std::vector<RailEntry> rails;
  uint32_t revision = 0;  // counts the changes of `rails`, whose number and kinds stay

  // Takes over a later revision of the same worker's address, and ignores anything else.
  void update(const Address& news);

  [[nodiscard]] std::vector<std::byte> pack() const;

  // Both throw Error. The first takes the length from the address itself, as UCP passes none.
  static Address unpack(const void* packed);
  static Address unpack(Bytes packed);
};

}  // namespace ucxft
