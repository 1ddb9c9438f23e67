#pragma once

#include "common/list.h"
#include "ucp/request.h"
#include "ucp/wire.h"

namespace ucxft {

struct Endpoint;

namespace stream {

// Bytes that have arrived and that nobody has read. They follow it in memory, after a gap in which
// a pointer back to it is put when the user takes them.
struct Piece : Link<> {
  size_t allocated = 0;
  MutableBytes unread;
};

// One endpoint's byte stream.
struct State {
  List<Piece> pieces;
  List<Request> receives;
  uint64_t read = 0;
  uint64_t read_reported = 0;
  uint64_t sent = 0;
  uint64_t read_by_peer = 0;
};

// Finishes the request once its buffer is free.
void send(Request& request, Endpoint& endpoint);

// The common case, which needs no request.
[[nodiscard]] bool try_send_small(Endpoint& endpoint, Bytes data);

// `request.count` is the unit in which it may complete early, or 0 if it must be filled. True if it
// is all done; the caller then completes the request.
[[nodiscard]] bool receive(Request& request, Endpoint& endpoint);

// The next bytes, without a copy. Empty if there are none. They stay until `release`.
[[nodiscard]] MutableBytes take_data(Endpoint& endpoint);
void release(Worker& worker, void* data);

// Frames. They throw MalformedFrame.
void on_data(Peer& peer, Bytes frame);
void on_read(Peer& peer, Bytes frame);

void fail_receives(Endpoint& endpoint, ucs_status_t status);
void drop_unread(Endpoint& endpoint);

}  // namespace stream
}  // namespace ucxft
