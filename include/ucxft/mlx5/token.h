#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "ucxft/mlx5/fault.h"
#include "ucxft/mlx5/sequence.h"

namespace ucxft::mlx5 {

// Names the connection whose sender asks how far it got.
struct TxToken {
  uint32_t lane = 0;
  uint32_t generation = 0;

  bool operator==(const TxToken&) const = default;
};

// How far the receiver got. It means something only if read after invalidation.
struct RxToken {
  std::optional<Psn> next_psn;  // Absent if the card could not be asked.
  MessageCount messages;        // Successful receive completions, bare grants included.

  bool operator==(const RxToken&) const = default;
};

inline constexpr size_t kTokenSize = 12;
using WireToken = std::array<std::byte, kTokenSize>;

[[nodiscard]] WireToken encode(const TxToken& token);
[[nodiscard]] WireToken encode(const RxToken& token);

// On a fault `token` is left as it was.
[[nodiscard]] Fault decode(std::span<const std::byte> wire, TxToken& token);
[[nodiscard]] Fault decode(std::span<const std::byte> wire, RxToken& token);

}  // namespace ucxft::mlx5
