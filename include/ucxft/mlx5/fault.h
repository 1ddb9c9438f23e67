#pragma once

#include <ucs/type/status.h>

#include <cstdint>

namespace ucxft::mlx5 {

// Why a WQE, a token or a purge was refused.
enum class Fault : uint8_t {
  kNone,
  kUnknownOpcode,
  kWrongIndex,
  kWrongQueuePair,
  kMissingSegment,
  kExtraSegment,
  kPastProducer,
  kInlineOverrun,
  kMisplacedInline,
  kEmptyDataSegment,
  kBadAtomicSize,
  kMessageTooLong,
  kStrayContext,
  kQueueOverrun,
  kTooManyPsns,
  kTokenSize,
  kTokenKind,
  kTokenDamaged,
  kPsnOutOfRange,
  kCountOutOfRange,
  kCountMismatch,
  kPutInDoubt,
};

// The status of Fault::kPutInDoubt and of nothing else: the endpoint has to fail.
inline constexpr ucs_status_t kStatusPutInDoubt = UCS_ERR_FIRST_ENDPOINT_FAILURE;

[[nodiscard]] const char* describe(Fault fault);
[[nodiscard]] ucs_status_t to_status(Fault fault);

}  // namespace ucxft::mlx5
