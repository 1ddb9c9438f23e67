#include "ucp/endpoint.h"

#include "ucp/worker.h"

namespace ucxft {

Endpoints::~Endpoints() {
  for (auto& [key, endpoint] : endpoints_) {
    stream::drop_unread(endpoint);
  }
}

Endpoint& Endpoints::open_next(Peer& peer, bool crossed) {
  const EndpointId id = crossed ? kAgreedBit | crossed_++ : ++peer.endpoints_opened;
  Endpoint* early = find(peer, id);
  if (early == nullptr) {
    return open(peer, id);
  }
  reveal(*early);
  return *early;
}

void Endpoints::reveal(Endpoint& endpoint) {
  if (std::exchange(endpoint.hidden, false) && endpoint.stream &&
      !endpoint.stream->pieces.empty()) {
    readable_.push_back(endpoint);
  }
}

Endpoint& Endpoints::open(Peer& peer, EndpointId id) {
  Endpoint& endpoint =
      endpoints_.try_emplace(Key(&peer, id), peer, id, ++last_serial_).first->second;
  peer.endpoints().push_back(endpoint);
  if (peer.gone()) {
    fail_later(endpoint, peer.failure());
  }
  return endpoint;
}

void Endpoints::close(Endpoint& endpoint) {
  Peer& peer = *endpoint.peer;
  stream::fail_receives(endpoint, UCS_ERR_CANCELED);
  stream::drop_unread(endpoint);
  peer.resume_parked();
  if (endpoint.sockets && endpoint.failure() == UCS_OK) {
    peer.submit(endpoint.worker.requests().make_internal(),
                [to = far_end(endpoint.id)](Request& request, Peer& target) {
                  target.send(bytes_of(PieceHeader{FrameType::kClose, to}));
                  request.worker->requests().finish(request, UCS_OK);
                  return true;
                });
  }
  endpoints_.erase({&peer, endpoint.id});
}

Endpoint* Endpoints::find(const Peer& peer, EndpointId id) {
  const auto found = endpoints_.find({&peer, id});
  return found != endpoints_.end() ? &found->second : nullptr;
}

Endpoint* Endpoints::addressed(Peer& peer, EndpointId id) {
  if (Endpoint* endpoint = find(peer, id)) {
    return endpoint;
  }
  const bool yet_to_come = (id & kAgreedBit) == 0 ? id > peer.endpoints_opened
                                                  : peer.is_self() && id == (kAgreedBit | crossed_);
  if (!yet_to_come) {
    return nullptr;
  }
  Endpoint& early = open(peer, id);
  early.hidden = true;
  return &early;
}

void Endpoints::move(Endpoint& endpoint, Peer& to) {
  auto entry = endpoints_.extract({endpoint.peer, endpoint.id});
  entry.key().first = endpoint.peer = &to;
  endpoints_.insert(std::move(entry));
  List<Endpoint, OfPeer>::remove(endpoint);
  to.endpoints().push_back(endpoint);
}

void Endpoints::on_far_end_closed(Peer& peer, EndpointId id) {
  if (Endpoint* endpoint = find(peer, id)) {
    fail_later(*endpoint, UCS_ERR_CONNECTION_RESET);
  }
}

void Endpoints::fail_later(Endpoint& endpoint, ucs_status_t status) {
  if (endpoint.failing == UCS_OK) {
    endpoint.failing = status;
    failing_.push_back(endpoint);
  }
}

unsigned Endpoints::report_failures() {
  unsigned reported = 0;
  List<Endpoint, Failing> due;
  due.splice(failing_);
  // A handler may close any endpoint.
  while (Endpoint* endpoint = due.pop_front()) {
    if (endpoint->worker.active_messages().is_delivering(*endpoint->peer)) {
      failing_.push_back(*endpoint);
      continue;
    }
    ++reported;
    endpoint->failed = endpoint->failing;
    stream::fail_receives(*endpoint, endpoint->failed);
    endpoint->peer->cancel_unanswered(endpoint->serial, endpoint->failed);
    if (endpoint->error_handler != nullptr) {
      endpoint->error_handler(endpoint->user_data, endpoint->handle(), endpoint->failed);
    }
  }
  return reported;
}

}  // namespace ucxft
