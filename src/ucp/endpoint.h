#pragma once

#include <ucp/api/ucp.h>

#include <memory>
#include <string>
#include <unordered_map>

#include "common/list.h"
#include "ucp/peer.h"
#include "ucp/stream/stream.h"

namespace ucxft {

struct Failing;
struct Readable;

// A worker's nth endpoint to a peer pairs with that peer's nth endpoint back, and both have the id
// n. A client and its server agree on a random id instead, and differ in its lowest bit.
inline constexpr EndpointId kAgreedBit = uint64_t{1} << 63;

constexpr EndpointId far_end(EndpointId id) { return (id & kAgreedBit) != 0 ? id ^ 1 : id; }

struct SocketAddresses {
  sockaddr_storage local;
  sockaddr_storage remote;
};

// The user's handle on a peer. Its operations belong to the peer, so it can be closed at any time.
struct Endpoint : Link<OfPeer>, Link<Failing>, Link<Readable> {
  Endpoint(Peer& to, EndpointId pairing, uint64_t number)
      : peer(&to), worker(to.worker()), id(pairing), serial(number) {}

  ucp_ep_h handle() { return reinterpret_cast<ucp_ep_h>(this); }

  // What new operations get.
  [[nodiscard]] ucs_status_t failure() const { return failed != UCS_OK ? failed : peer->failure(); }

  Peer* peer;  // a client's changes once, when its server answers
  Worker& worker;
  const EndpointId id;
  const uint64_t serial;  // unique in its worker; its requests carry it
  ucs_status_t failed = UCS_OK;
  ucs_status_t failing = UCS_OK;      // to be reported after the messages that came before
  bool hidden = false;                // a frame has named it, but the user does not know it yet
  std::unique_ptr<std::string> name;  // if the user gave one
  ucp_err_handler_cb_t error_handler = nullptr;
  void* user_data = nullptr;
  std::unique_ptr<SocketAddresses> sockets;  // of a client or a server
  std::unique_ptr<stream::State> stream;     // from its first use
};

// Owns a worker's endpoints.
class Endpoints {
 public:
  Endpoints() = default;
  ~Endpoints();

  // The next endpoint to the peer. `crossed` pairs two endpoints of one worker with each other.
  Endpoint& open_next(Peer& peer, bool crossed);
  Endpoint& open(Peer& peer, EndpointId id);

  // A client's or server's far end is told, after what was sent before.
  void close(Endpoint& endpoint);

  [[nodiscard]] Endpoint* find(const Peer& peer, EndpointId id);

  // The endpoint that a frame names, which is made if the user has yet to. Null if it is closed.
  Endpoint* addressed(Peer& peer, EndpointId id);

  // The user gets to know it.
  void reveal(Endpoint& endpoint);

  void move(Endpoint& endpoint, Peer& to);

  void on_far_end_closed(Peer& peer, EndpointId id);
  void fail_later(Endpoint& endpoint, ucs_status_t status);
  [[nodiscard]] bool has_failures() const { return !failing_.empty(); }
  unsigned report_failures();

  // Those with stream data that ucp_stream_worker_poll has not returned yet.
  List<Endpoint, Readable>& readable() { return readable_; }

 private:
  using Key = std::pair<const Peer*, EndpointId>;
  struct Hash {
    size_t operator()(const Key& key) const noexcept {
      return std::hash<const Peer*>()(key.first) + key.second;
    }
  };

  List<Endpoint, Failing> failing_;
  List<Endpoint, Readable> readable_;
  std::unordered_map<Key, Endpoint, Hash> endpoints_;
  uint64_t last_serial_ = 0;
  uint64_t crossed_ = 0;
};

}  // namespace ucxft
