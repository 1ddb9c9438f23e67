#pragma once

// The segments of an RC send WQE, as the card reads them. A WQE is a control segment, a remote
// segment (RDMA and atomics), an atomic segment (atomics), inline data, then data segments.

#include <cstddef>
#include <cstdint>
#include <span>

#include "ucxft/mlx5/big_endian.h"
#include "ucxft/mlx5/sequence.h"

namespace ucxft::mlx5 {

using Bytes = std::span<const std::byte>;

inline constexpr uint32_t kSegmentSize = 16;
inline constexpr uint32_t kBlockSize = 64;
inline constexpr uint32_t kMaxWqeSegments = 63;
inline constexpr uint32_t kMaxMessageSize = uint32_t{1} << 30;
inline constexpr uint32_t kAtomicSize = 8;

enum class Opcode : uint8_t {
  kNop = 0x00,
  kWrite = 0x08,
  kWriteImmediate = 0x09,
  kSend = 0x0a,
  kSendImmediate = 0x0b,
  kRead = 0x10,
  kCompareSwap = 0x11,
  kFetchAdd = 0x12,
};

// Bits of a WQE's flags.
inline constexpr uint8_t kSolicited = 0x02;
inline constexpr uint8_t kSignaled = 0x08;
inline constexpr uint8_t kFence = 0x80;

[[nodiscard]] constexpr bool is_send(Opcode opcode) {
  return opcode == Opcode::kSend || opcode == Opcode::kSendImmediate;
}
[[nodiscard]] constexpr bool is_write(Opcode opcode) {
  return opcode == Opcode::kWrite || opcode == Opcode::kWriteImmediate;
}
[[nodiscard]] constexpr bool is_atomic(Opcode opcode) {
  return opcode == Opcode::kCompareSwap || opcode == Opcode::kFetchAdd;
}
[[nodiscard]] constexpr bool has_remote_segment(Opcode opcode) {
  return is_write(opcode) || is_atomic(opcode) || opcode == Opcode::kRead;
}
// Whether it consumes a receive at the peer, who therefore counts it.
[[nodiscard]] constexpr bool is_message(Opcode opcode) {
  return is_send(opcode) || opcode == Opcode::kWriteImmediate;
}
[[nodiscard]] constexpr uint32_t psns_taken(Opcode opcode, uint32_t length, PathMtu mtu) {
  return opcode == Opcode::kNop ? 0 : mtu.packets(length);
}
[[nodiscard]] constexpr uint32_t blocks_for(uint32_t segments) {
  return (segments * kSegmentSize + kBlockSize - 1) / kBlockSize;
}

// Local registered memory.
struct Sge {
  uint64_t address = 0;
  uint32_t length = 0;
  uint32_t lkey = 0;

  bool operator==(const Sge&) const = default;
};

// The peer's registered memory.
struct Remote {
  uint64_t address = 0;
  uint32_t rkey = 0;

  bool operator==(const Remote&) const = default;
};

class ControlSegment {
 public:
  constexpr ControlSegment() = default;
  constexpr ControlSegment(Opcode opcode, WqeIndex index, uint32_t qpn, uint32_t segments,
                           uint8_t flags, uint32_t immediate)
      : modifier_index_opcode_(index.value() << 8 | static_cast<uint8_t>(opcode)),
        qpn_segments_(qpn << 8 | segments),
        flags_(flags),
        immediate_(immediate) {}

  [[nodiscard]] constexpr uint8_t modifier() const { return modifier_index_opcode_.value() >> 24; }
  [[nodiscard]] constexpr WqeIndex index() const {
    return WqeIndex(modifier_index_opcode_.value() >> 8);
  }
  [[nodiscard]] constexpr Opcode opcode() const {
    return static_cast<Opcode>(modifier_index_opcode_.value() & 0xff);
  }
  [[nodiscard]] constexpr uint32_t qpn() const { return qpn_segments_.value() >> 8; }
  [[nodiscard]] constexpr uint32_t segments() const {
    return qpn_segments_.value() & kMaxWqeSegments;
  }
  [[nodiscard]] constexpr uint8_t flags() const { return flags_.value() & 0xff; }
  [[nodiscard]] constexpr uint32_t immediate() const { return immediate_.value(); }

 private:
  Be32 modifier_index_opcode_;
  Be32 qpn_segments_;
  Be32 flags_;
  Be32 immediate_;
};

struct RemoteSegment {
  Be64 address;
  Be32 rkey;
  Be32 reserved;
};

struct AtomicSegment {
  Be64 swap_or_add;
  Be64 compare;
};

struct DataSegment {
  Be32 length;
  Be32 lkey;
  Be64 address;
};

// Lies where a data segment has its length, and tells the two apart. The data follows at once.
class InlineHeader {
 public:
  constexpr InlineHeader() = default;
  constexpr explicit InlineHeader(uint32_t length) : word_(length | kInlineBit) {}

  [[nodiscard]] constexpr bool is_inline() const { return (word_.value() & kInlineBit) != 0; }
  [[nodiscard]] constexpr uint32_t length() const { return word_.value() & ~kInlineBit; }

  // The segments that `length` bytes of inline data fill, with their header.
  [[nodiscard]] static constexpr size_t segments_for(size_t length) {
    return (sizeof(Be32) + length + kSegmentSize - 1) / kSegmentSize;
  }

 private:
  static constexpr uint32_t kInlineBit = uint32_t{1} << 31;

  Be32 word_;
};

static_assert(sizeof(ControlSegment) == kSegmentSize && sizeof(RemoteSegment) == kSegmentSize &&
              sizeof(AtomicSegment) == kSegmentSize && sizeof(DataSegment) == kSegmentSize);

}  // namespace ucxft::mlx5
