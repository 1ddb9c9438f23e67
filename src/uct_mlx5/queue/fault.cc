#include "ucxft/mlx5/fault.h"

namespace ucxft::mlx5 {
namespace {

struct Meaning {
  ucs_status_t status;
  const char* text;
};

Meaning meaning_of(Fault fault) {
  constexpr ucs_status_t kBadWqe = UCS_ERR_IO_ERROR;
  constexpr ucs_status_t kBadToken = UCS_ERR_INVALID_PARAM;
  switch (fault) {
    case Fault::kNone:
      return {UCS_OK, "no fault"};
    case Fault::kUnknownOpcode:
      return {UCS_ERR_UNSUPPORTED, "WQE has an unknown opcode or opcode modifier"};
    case Fault::kWrongIndex:
      return {kBadWqe, "WQE's index is not its place in the queue"};
    case Fault::kWrongQueuePair:
      return {kBadWqe, "WQE names another queue pair"};
    case Fault::kMissingSegment:
      return {kBadWqe, "WQE has too few segments for its opcode"};
    case Fault::kExtraSegment:
      return {kBadWqe, "WQE has too many segments for its opcode"};
    case Fault::kPastProducer:
      return {kBadWqe, "WQE ends beyond what was posted"};
    case Fault::kInlineOverrun:
      return {kBadWqe, "inline data is longer than its WQE"};
    case Fault::kMisplacedInline:
      return {kBadWqe, "inline data is not at the start of a SEND's or WRITE's payload"};
    case Fault::kEmptyDataSegment:
      return {kBadWqe, "data segment has length 0"};
    case Fault::kBadAtomicSize:
      return {kBadWqe, "atomic's result is not 8 bytes"};
    case Fault::kMessageTooLong:
      return {kBadWqe, "WQE's payload is longer than 1 GiB"};
    case Fault::kStrayContext:
      return {kBadWqe, "a context is attached inside a WQE, twice, or after a flush"};
    case Fault::kQueueOverrun:
      return {kBadWqe, "more is outstanding than the send queue holds"};
    case Fault::kTooManyPsns:
      return {UCS_ERR_EXCEEDS_LIMIT, "half the PSN range or more is outstanding"};
    case Fault::kTokenSize:
      return {kBadToken, "token has the wrong size"};
    case Fault::kTokenKind:
      return {kBadToken, "token is of another kind or version"};
    case Fault::kTokenDamaged:
      return {kBadToken, "token is damaged"};
    case Fault::kPsnOutOfRange:
      return {kBadToken, "token's PSN is outside the outstanding range"};
    case Fault::kCountOutOfRange:
      return {kBadToken, "token's count of messages is outside the outstanding range"};
    case Fault::kCountMismatch:
      return {kBadToken, "token's PSN disagrees with its count of messages"};
    case Fault::kPutInDoubt:
      return {kStatusPutInDoubt, "token has no PSN, so a put or atomic is in doubt"};
  }
  return {UCS_ERR_INVALID_PARAM, "unknown fault"};
}

}  // namespace

const char* describe(Fault fault) { return meaning_of(fault).text; }

ucs_status_t to_status(Fault fault) { return meaning_of(fault).status; }

}  // namespace ucxft::mlx5
