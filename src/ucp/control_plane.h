#pragma once

#include <optional>
#include <vector>

#include "common/rail.h"
#include "ucp/address.h"
#include "ucp/wire.h"
#include "ucp_ft/control_message.h"
#include "ucp_ft/path.h"

namespace ucxft {

class Peer;
class Worker;

// Starts every control message, and is all of a knock. A ping is followed by its sender's address.
struct Envelope {
  uint32_t magic = kWireMagic;
  uint8_t version = kWireVersion;
  uint8_t returned = 0;  // another worker now has the port that it was sent to
  ft::LaneId path = 0;
  uint64_t to = 0;
  uint64_t from = 0;
  uint64_t secret = 0;       // from the addressee's address
  uint32_t to_revision = 0;  // of the two addresses, as the sender has them
  uint32_t from_revision = 0;
};
static_assert(sizeof(Envelope) == kKnockSize);

// Addresses control messages, checks those that arrive, and keeps them until polling has ended:
// acting on one may destroy a lane.
class ControlPlane final : public RailOwner {
 public:
  explicit ControlPlane(Worker& worker) : worker_(worker) {}

  void send(const Address& peer, const ft::Path& path, const ft::ControlMessage& message);
  void knock(const Address& peer, const ft::Path& path);

  Bytes on_control(Rail& rail, Bytes message) override;
  void on_refused(Bytes message) override;
  void on_finding(Bytes message, Finding finding) override;
  [[nodiscard]] bool is_knock_for_us(Bytes message) const override;
  void on_rail_event(Rail& rail) override;

  [[nodiscard]] bool has_arrivals() const { return !arrivals_.empty(); }
  void deliver(Time now);

 private:
  struct Arrival {
    Peer* peer;
    ft::LaneId path;
    std::optional<ft::ControlMessage> message;  // none for a refusal
    uint32_t knows_revision = 0;
  };

  [[nodiscard]] Envelope envelope_for(const Address& peer, const ft::Path& path) const;

  // Null unless the envelope is one that we sent to a peer that we know.
  [[nodiscard]] Peer* addressee_of(const Envelope& envelope) const;
  Peer* sender_of(const Envelope& envelope, const ft::ControlMessage& message, Bytes rest);

  Worker& worker_;
  std::vector<Arrival> arrivals_;
  Envelope returned_;
};

}  // namespace ucxft
