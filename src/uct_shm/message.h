#pragma once

#include <cstdint>

namespace ucxft::shm {

// In the FIFO these are UCT's ids of active messages, and each message starts with the tag of the
// lane that it is for, or 0. A ring carries the first three, and only a ring the third.
enum MessageKind : uint8_t {
  kFrame = 1,
  kBulk,
  kErrand,
  kControl,
  kRingOffer,  // the address of a ring that the sender has made, and then its key
  kRingStart,  // all later messages of this lane are in that ring
  kWakeUp,     // there is something in it
  kMalformed,
};

}  // namespace ucxft::shm
