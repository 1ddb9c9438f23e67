#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/lane.h"
#include "ucxft/serial.h"

namespace ucxft::ft {

// Names a pair of rails, and so a lane and the control path beside it. The same at both ends.
using LaneId = uint16_t;
using RequestId = Serial<16, struct RequestIdTag>;

// Every message is idempotent: it may be lost, repeated or late.
struct ControlMessage {
  enum class Type : uint8_t {
    kPing = 1,        // full size, over one path
    kPong,            // full size, back over that path
    kLanesAddr,       // gives up a generation with our token, or offers the next one's address
    kLanesAddrReply,  // the same from the other end
    kAck,             // the reply's token was used
    kQuery,           // how far has this lane got?
    kAnswer,          // back over the query's path
    kGoodbye,
    kGoodbyeAck,
  };
  enum Flags : uint8_t {
    kHasToken = 1,
    kHasAddress = 2,
    kOutage = 4,   // the sender has no working lane
    kFailed = 8,   // a goodbye that is not in good order
    kMarker = 16,  // a query, or its answer, that is about order and not about a hole
  };

  Type type{};
  uint8_t flags = 0;
  LaneId lane = 0;
  uint16_t id = 0;
  uint16_t reserved = 0;
  uint32_t generation = 0;
  uint32_t reserved_word = 0;
  int64_t pinged_at = 0;  // by the asker's clock; the pong or the answer echoes it
  uint64_t arrived = 0;   // in an answer: see LaneProgress
  uint64_t received = 0;
  RxToken token{};
  LaneAddress address{};
  std::array<char, 48> cause{};

  [[nodiscard]] bool has(Flags flag) const { return (flags & flag) != 0; }

  void set_cause(std::string_view text);

  // Fit for a log line, whatever the wire held.
  [[nodiscard]] std::string cause_text() const;
};

}  // namespace ucxft::ft
