#pragma once

// The frames of UCP's protocols. Fields are in the host's byte order, which the address's magic
// number proves to be the peer's too. Any change here needs a new kWireVersion.

#include <cstdint>
#include <stdexcept>

#include "common/lane.h"

namespace ucxft {

inline constexpr uint32_t kWireMagic = 0x54465855;  // "UXFT"
inline constexpr uint8_t kWireVersion = 5;

// The payload of one frame, which leaves room for any of the headers below.
inline constexpr size_t kMaxPiece = 8192;

// A longer message always goes by rendezvous.
inline constexpr size_t kMaxEager = size_t{4} << 20;

// A longer get is answered with bulk data.
inline constexpr size_t kMaxReply = size_t{128} << 10;

enum class FrameType : uint8_t {
  // The keeper may handle these: they run no user code, and may overtake those below.
  kKeepAlive = 1,
  kThrottle,
  kResume,
  kFlush,
  kReceipt,
  kPush,
  kWithdraw,
  kPut,
  kCardPut,
  kGet,
  kGetBulk,
  kAtomic,
  kReply,
  kFault,
  kStreamRead,
  kAccept,
  kBatch,  // other frames follow, each after a byte that holds its length

  // These wait for the worker's owner, in order.
  kTag,
  kTagSync,
  kTagFirst,
  kTagOffer,
  kMore,
  kStream,
  kFragment,
  kAm,
  kAmOffer,
  kStreamData,
  kClose,
};

constexpr bool needs_owner(FrameType type) { return type >= FrameType::kTag; }

// Names an Exchange at the end that made it. Never 0.
using ExchangeId = uint64_t;

// Names an Endpoint among those to one peer.
using EndpointId = uint64_t;

#pragma pack(push, 1)

// The commonest headers are whole words: a CPU stalls when it loads a word that it has just stored
// in parts. The type is still their first byte.

// kTag: a whole message follows. kTagOffer: an Offer follows.
struct TagHeader {
  TagHeader() = default;
  TagHeader(FrameType its_type, uint64_t its_tag) : type(its_type), unused(0), tag(its_tag) {}

  FrameType type : 8;
  uint64_t unused : 56;
  uint64_t tag;
};

// The same for a synchronous send. With a word of data it still fits shared memory's cache line.
struct TagSyncHeader {
  FrameType type = FrameType::kTagSync;
  uint64_t tag;
  ExchangeId receipt;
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

// A rendezvous message's request to send. RailKeys follow.
struct Offer {
  ExchangeId sender;
  uint64_t length;
  uint64_t address;  // 0 if the data is not contiguous
};

struct RailKey {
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

// kFragment and kReply: the next piece for an exchange follows. kStreamData: the same for an
// endpoint. kAccept and kClose: news of an endpoint's far end.
struct PieceHeader {
  FrameType type;
  uint64_t to;
};

// kPut: the data follows. kFault: the address of a put or posted atomic that was refused.
struct PutHeader {
  FrameType type = FrameType::kPut;
  uint64_t region;
  uint64_t address;
};

// The replay of a put that a card did not deliver. The target translates the card's key.
struct CardPutHeader {
  FrameType type = FrameType::kCardPut;
  RailKey key;
  uint64_t address;
};

// kGet is answered with kReplies, kGetBulk with bulk data from `offset` on. A receipt refuses.
struct GetHeader {
  FrameType type;
  uint64_t region;
  uint64_t address;
  uint64_t length;
  ExchangeId reply_to;
  uint64_t offset;
};

struct Atomic {
  uint8_t operation;  // a ucp_atomic_op_t
  uint8_t size;
  uint64_t value;
  uint64_t swap;
};

struct AtomicHeader {
  FrameType type = FrameType::kAtomic;
  uint64_t region;
  uint64_t address;
  Atomic atomic;
  ExchangeId reply_to;  // 0 if it does not fetch
};

// The user's header follows. Then comes an Offer, for kAmOffer, or else the data, of which any part
// may be left to kMore frames.
struct AmHeader {
  enum Flags : uint8_t { kReply = 1, kLooksEager = 2 };

  FrameType type : 8;
  uint64_t flags : 3;
  uint64_t header_length : 13;
  uint64_t id : 16;
  uint64_t length : 24;
  EndpointId to;
};

// How many bytes of a stream its receiver has read.
struct StreamReadHeader {
  FrameType type = FrameType::kStreamRead;
  EndpointId to;
  uint64_t read;
};

#pragma pack(pop)

static_assert(sizeof(TagFirstHeader) + kMaxPiece <= kMaxFrame);

// A frame that breaks the protocol. The peer that sent it is failed.
class MalformedFrame : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn, gnu::cold, gnu::noinline]] inline void throw_malformed(const char* why) {
  throw MalformedFrame(why);
}

template <WireType Header>
[[gnu::always_inline]] inline Header take_header(Bytes& frame) {
  Header header;
  if (!take(frame, header)) [[unlikely]] {
    throw_malformed("a frame is shorter than its header");
  }
  return header;
}

}  // namespace ucxft
