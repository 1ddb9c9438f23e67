#pragma once

#include <infiniband/mlx5dv.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "ucxft/mlx5/ring.h"

namespace ucxft::mlx5 {

// What mlx5dv would hand out for a queue pair, in plain memory with no card behind it.
struct QueueMemory {
  static constexpr std::byte kFiller{0xee};
  static constexpr uint32_t kRegisterHalf = 256;

  explicit QueueMemory(uint32_t blocks) : bytes(blocks * kBlockSize, kFiller) {}

  [[nodiscard]] uint32_t blocks() const { return bytes.size() / kBlockSize; }
  Ring ring() { return {bytes.data(), blocks()}; }
  mlx5dv_qp qp() {
    return {.dbrec = record.data(),
            .sq = {bytes.data(), blocks(), kBlockSize},
            .bf = {uar.data(), kRegisterHalf}};
  }

  // Byte `offset` of the WQE that starts at block `index`.
  std::byte& at(uint32_t index, uint32_t offset) {
    return bytes[(index * kBlockSize + offset) % bytes.size()];
  }

  std::vector<std::byte> bytes;
  std::array<uint32_t, 2> record{};
  alignas(kBlockSize) std::array<std::byte, 2 * kRegisterHalf> uar{};
};

}  // namespace ucxft::mlx5
