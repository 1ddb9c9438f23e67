#include "ucxft/mlx5/token.h"

#include <bit>
#include <cstring>

#include "ucxft/mlx5/big_endian.h"

namespace ucxft::mlx5 {
namespace {

// A letter and the version of the encoding.
constexpr uint16_t kTxKind = 'T' << 8 | 1;
constexpr uint16_t kRxKind = 'R' << 8 | 1;

constexpr uint32_t kNoPsn = UINT32_MAX;

struct Layout {
  Be16 kind;
  Be16 checksum;
  Be32 first;
  Be32 second;
};

// The remainder by a prime, which any change within one byte alters.
uint16_t checksum(uint32_t first, uint32_t second) {
  constexpr uint64_t kPrime = 65521;
  return (uint64_t{first} << 32 | second) % kPrime;
}

WireToken pack(uint16_t kind, uint32_t first, uint32_t second) {
  return std::bit_cast<WireToken>(
      Layout{Be16(kind), Be16(checksum(first, second)), Be32(first), Be32(second)});
}

Fault unpack(std::span<const std::byte> wire, uint16_t kind, Layout& layout) {
  if (wire.size() != sizeof(layout)) {
    return Fault::kTokenSize;
  }
  std::memcpy(&layout, wire.data(), sizeof(layout));
  if (layout.kind.value() != kind) {
    return Fault::kTokenKind;
  }
  const bool intact =
      layout.checksum.value() == checksum(layout.first.value(), layout.second.value());
  return intact ? Fault::kNone : Fault::kTokenDamaged;
}

}  // namespace

WireToken encode(const TxToken& token) { return pack(kTxKind, token.lane, token.generation); }

WireToken encode(const RxToken& token) {
  return pack(kRxKind, token.next_psn ? token.next_psn->value() : kNoPsn, token.messages.value());
}

Fault decode(std::span<const std::byte> wire, TxToken& token) {
  Layout layout;
  if (const Fault fault = unpack(wire, kTxKind, layout); fault != Fault::kNone) {
    return fault;
  }
  token = {layout.first.value(), layout.second.value()};
  return Fault::kNone;
}

Fault decode(std::span<const std::byte> wire, RxToken& token) {
  Layout layout;
  if (const Fault fault = unpack(wire, kRxKind, layout); fault != Fault::kNone) {
    return fault;
  }
  const uint32_t psn = layout.first.value();
  if (psn > Psn::kMask && psn != kNoPsn) {
    return Fault::kTokenDamaged;
  }
  token = {psn == kNoPsn ? std::nullopt : std::optional(Psn(psn)),
           MessageCount(layout.second.value())};
  return Fault::kNone;
}

}  // namespace ucxft::mlx5
