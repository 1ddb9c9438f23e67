#pragma once

#include <cstring>

#include "common/list.h"
#include "ucp/wire.h"

namespace ucxft {

class Peer;

namespace am {

// An active message that has arrived. It is followed in memory by the user's header, a pointer
// back to it, and its data or its offer. The user's descriptor is the address of that data.
struct Message : Link<> {
  enum class State { kArriving, kWaiting, kFetching, kInHandler, kKept, kConsumed };

  Message(Peer& from, const AmHeader& heading) : peer(from), header(heading) {}

  static Message& of(const void* descriptor) {
    Message* message = nullptr;
    std::memcpy(static_cast<void*>(&message),
                static_cast<const std::byte*>(descriptor) - sizeof(void*), sizeof(void*));
    return *message;
  }

  [[nodiscard]] bool is_offer() const { return header.type == FrameType::kAmOffer; }
  [[nodiscard]] Bytes user_header() const {
    return {reinterpret_cast<const std::byte*>(this + 1), header.header_length};
  }

  Peer& peer;
  AmHeader header;
  State state = State::kArriving;
  bool fragmented = false;
  size_t allocated = 0;
  MutableBytes data;
  size_t filled = 0;
};

}  // namespace am
}  // namespace ucxft
