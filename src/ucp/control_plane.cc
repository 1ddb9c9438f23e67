#include "ucp/control_plane.h"

#include "common/error.h"
#include "common/log.h"
#include "ucp/connection.h"
#include "ucp/worker.h"

namespace ucxft {

using Type = ft::ControlMessage::Type;

Envelope ControlPlane::envelope_for(const Address& peer, const ft::Path& path) const {
  return {.path = path.id,
          .to = peer.worker,
          .from = worker_.address().worker,
          .secret = peer.secret,
          .to_revision = peer.revision,
          .from_revision = worker_.address().revision};
}

void ControlPlane::knock(const Address& peer, const ft::Path& path) {
  worker_.rail(path.local_rail)
      .knock(peer.rails[path.remote_rail].address, bytes_of(envelope_for(peer, path)));
}

bool ControlPlane::is_knock_for_us(Bytes message) const {
  Envelope envelope;
  return take(message, envelope) && envelope.to == worker_.address().worker &&
         envelope.secret == worker_.address().secret;
}

void ControlPlane::send(const Address& peer, const ft::Path& path,
                        const ft::ControlMessage& message) {
  const Envelope envelope = envelope_for(peer, path);
  std::array<std::byte, kMaxControlMessage> datagram;
  std::byte* end = copy_bytes(copy_bytes(datagram.data(), bytes_of(envelope)), bytes_of(message));
  if (message.type == Type::kPing) {
    static_assert(sizeof(envelope) + sizeof(message) + kMaxPackedAddress <= kMaxControlMessage);
    end = copy_bytes(end, worker_.address().pack());
  }
  worker_.rail(path.local_rail)
      .send_control(peer.rails[path.remote_rail].address, {datagram.data(), end},
                    message.type == Type::kPing || message.type == Type::kPong);
}

Bytes ControlPlane::on_control(Rail& /*rail*/, Bytes message) {
  Bytes rest = message;
  Envelope envelope;
  if (!take(rest, envelope) || envelope.magic != kWireMagic || envelope.version != kWireVersion) {
    return {};
  }
  if (envelope.returned != 0) {
    on_refused(message);
    return {};
  }
  if (envelope.to != worker_.address().worker) {
    returned_ = envelope;
    returned_.returned = 1;
    return bytes_of(returned_);
  }
  ft::ControlMessage body;
  if (envelope.secret == worker_.address().secret && take(rest, body)) {
    if (Peer* peer = sender_of(envelope, body, rest)) {
      arrivals_.push_back({peer, envelope.path, body, envelope.to_revision});
    }
  }
  return {};
}

Peer* ControlPlane::sender_of(const Envelope& envelope, const ft::ControlMessage& message,
                              Bytes rest) {
  if (envelope.from == worker_.address().worker) {
    return nullptr;
  }
  Peer* known = worker_.find_peer(envelope.from);
  if (message.type != Type::kPing ||
      (known != nullptr && envelope.from_revision <= known->address().revision)) {
    return known;
  }
  try {
    Address address = Address::unpack(rest);
    return address.worker == envelope.from ? &worker_.peer_at(std::move(address)) : nullptr;
  } catch (const Error& error) {
    UCXFT_EVENT(worker_.log_level(UCS_LOG_LEVEL_ERROR), "refuses a new peer: %s", error.what());
    return nullptr;
  }
}

Peer* ControlPlane::addressee_of(const Envelope& envelope) const {
  Peer* peer = envelope.from == worker_.address().worker ? worker_.find_peer(envelope.to) : nullptr;
  // What happens at an address that the peer has left says nothing about it.
  return peer != nullptr && peer->address().secret == envelope.secret &&
                 peer->address().revision == envelope.to_revision
             ? peer
             : nullptr;
}

void ControlPlane::on_refused(Bytes message) {
  Envelope envelope;
  Peer* peer = take(message, envelope) ? addressee_of(envelope) : nullptr;
  if (peer != nullptr && peer->connection() != nullptr) {
    arrivals_.push_back({peer, envelope.path, std::nullopt});
  }
}

void ControlPlane::on_finding(Bytes message, Finding finding) {
  Envelope envelope;
  if (Peer* peer = take(message, envelope) ? addressee_of(envelope) : nullptr) {
    worker_.roll_call().on_finding(*peer, envelope.path, finding);
  }
}

void ControlPlane::on_rail_event(Rail& /*rail*/) { worker_.revise_address(); }

void ControlPlane::deliver(Time now) {
  for (const Arrival& arrival : std::exchange(arrivals_, {})) {
    arrival.peer->connect();
    if (arrival.message) {
      arrival.peer->connection()->on_message(arrival.path, *arrival.message, arrival.knows_revision,
                                             now);
    } else {
      arrival.peer->connection()->on_refused(arrival.path, now);
    }
  }
}

}  // namespace ucxft
