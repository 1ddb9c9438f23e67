#pragma once

// The frames of UCP's protocols. Fields are in the host's byte order, which the address's magic
// number proves to be the peer's too. Any change here needs a new kWireVersion.

#include <cstdint>
#include <stdexcept>

#include "common/lane.h"

namespace ucxft {

inline constexpr uint32_t kWireMagic = 0x54465855;  // "UXFT"
inline constexpr uint8_t kWireVersion = 1;

// The payload of one frame, which leaves room for any of the headers below.
inline constexpr size_t kMaxPiece = 8192;

// A longer message always goes by rendezvous.
inline constexpr size_t kMaxEager = size_t{4} << 20;

enum class FrameType : uint8_t {
  // The keeper may handle these: they run no user code, and may overtake those below.
  kKeepAlive = 1,
  kThrottle,
  kResume,
  kFlush,
  kReceipt,
  kPush,

  // These wait for the worker's owner, in order.
  kTag,
  kTagFirst,
  kTagOffer,
  kMore,
  kStream,
  kFragment,
  kWithdraw,
};

constexpr bool needs_owner(FrameType type) { return type >= FrameType::kTag; }

// Names an Exchange at the end that made it. Never 0.
using ExchangeId = uint64_t;

#pragma pack(push, 1)

// kTag: a whole message follows. kTagOffer: an Offer follows.
struct TagHeader {
  FrameType type;
  uint64_t tag;
};

// The first piece of an eager message follows. The rest comes in the very next frames, of type
// kMore; an empty one says that the sender could not pack it.
struct TagFirstHeader {
  FrameType type = FrameType::kTagFirst;
  uint64_t tag;
  uint32_t length;
  ExchangeId receipt;  // of a synchronous send, or 0
};

// kFlush asks for a receipt; kReceipt ends an exchange; kWithdraw takes back an offer.
struct ExchangeHeader {
  FrameType type;
  ExchangeId exchange;
  int8_t status;
};

// A rendezvous message's request to send. OfferKeys follow.
struct Offer {
  ExchangeId sender;
  uint64_t length;
  uint64_t address;  // 0 if the data is not contiguous
};

struct OfferKey {
  uint8_t rail;
  uint32_t key;
};

// kPush asks for a range as bulk data. kStream asks for kFragments up to about the range's end.
struct RangeHeader {
  FrameType type;
  ExchangeId sender;
  ExchangeId receiver;
  uint64_t offset;
  uint64_t length;
};

// The next piece of a streamed message follows.
struct FragmentHeader {
  FrameType type = FrameType::kFragment;
  ExchangeId receiver;
};

#pragma pack(pop)

static_assert(sizeof(TagFirstHeader) + kMaxPiece <= kMaxFrame);

// A frame that breaks the protocol. The peer that sent it is failed.
class MalformedFrame : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <WireType Header>
Header take_header(Bytes& frame) {
  Header header;
  if (!take(frame, header)) [[unlikely]] {
    throw MalformedFrame("a frame is shorter than its header");
  }
  return header;
}

}  // namespace ucxft
