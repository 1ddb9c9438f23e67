// Memory keys, and the card's checked access to the memory behind them.
#pragma once

#include <infiniband/mlx5dv.h>

#include <memory>
#include <unordered_map>
#include <vector>

#include "softnic/packet.h"

namespace softnic {

// A CQE's error syndrome.
using Syndrome = uint8_t;
constexpr Syndrome kSuccess = 0;

struct Segment {
  uint64_t address;
  uint32_t length;
  uint32_t key;
  bool is_inline;  // lies in the send queue, and needs no key

  static Segment from(const mlx5_wqe_data_seg& pointer);
};
using Segments = std::vector<Segment>;

uint64_t total_length(const Segments& segments);

// Stores the last word last and once: programs poll it, and may reset it as soon as it changes.
void place(std::byte* destination, Bytes data);

class ProtectionDomain {
 public:
  struct Region {
    uint64_t start;
    uint64_t length;
    uint64_t iova;  // what WQEs call `start`
    uint32_t access;
  };

  void add(uint32_t key, const Region& region);
  void remove(uint32_t key) { regions_.erase(key); }

  // Null unless the key covers the range and grants all of `access`.
  [[nodiscard]] std::byte* translate(uint32_t key, uint64_t address, uint64_t length,
                                     uint32_t access) const;

  // These copy from or to the message that `segments` describe, from `offset` on.
  [[nodiscard]] Syndrome gather(const Segments& segments, uint64_t offset,
                                std::span<std::byte> out) const;
  [[nodiscard]] Syndrome scatter(const Segments& segments, uint64_t offset, Bytes in) const;

 private:
  template <class Copy>
  Syndrome walk(const Segments& segments, uint64_t offset, size_t length, uint32_t access,
                Copy copy) const;

  std::unordered_map<uint32_t, Region> regions_;
};

}  // namespace softnic
