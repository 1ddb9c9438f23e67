#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "ucxft/mlx5/fault.h"
#include "ucxft/mlx5/layout.h"
#include "ucxft/mlx5/ring.h"

namespace ucxft::mlx5 {

// A WQE's data segments, read from the ring on demand.
class GatherList {
 public:
  GatherList() = default;
  GatherList(Ring ring, uint32_t offset, uint32_t size)
      : ring_(ring), offset_(offset), size_(size) {}

  [[nodiscard]] uint32_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] Sge operator[](uint32_t i) const {
    const auto segment = ring_.load<DataSegment>(offset_ + i * kSegmentSize);
    return {segment.address.value(), segment.length.value(), segment.lkey.value()};
  }

 private:
  Ring ring_;
  uint32_t offset_ = 0;
  uint32_t size_ = 0;
};

// A parsed WQE, in host byte order. It points into the ring, and is valid until that is reused.
struct Wqe {
  Opcode opcode = Opcode::kNop;
  WqeIndex index;
  uint32_t blocks = 0;
  uint8_t flags = 0;
  std::optional<uint32_t> immediate;
  Remote remote;             // WRITE, READ and atomics.
  uint64_t swap_or_add = 0;  // Atomics.
  uint64_t compare = 0;      // Compare-and-swap.

  // The payload is the inline data, in two pieces if it crosses the ring's end, then the list.
  // For a READ or an atomic the list is where the result goes.
  std::array<Bytes, 2> inline_data;
  GatherList gather;
  uint32_t length = 0;

  // Copies the payload from `offset` on, as far as `out` has room, and returns the bytes copied.
  // The list's addresses must be this process's own, as they are after ibv_reg_mr().
  size_t copy_payload(size_t offset, std::span<std::byte> out) const;
};

// Parses the WQE of queue pair `qpn` that starts at `index` and must end by `producer`.
[[nodiscard]] Fault parse_wqe(Ring ring, uint32_t qpn, WqeIndex index, WqeIndex producer, Wqe& wqe);

}  // namespace ucxft::mlx5
