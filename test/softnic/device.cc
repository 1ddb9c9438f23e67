#include "softnic/device.h"

#include <cstring>

#include "softnic/queue_pair.h"

namespace softnic {

Gid Port::gid_of(Address owner) const {
  constexpr uint64_t kLinkLocal = 0xfe80ULL << 48;
  constexpr uint64_t kMappedIpv4 = 0xffffULL << 32;
  const uint64_t halves[] = {htobe64(is_roce() ? 0 : kLinkLocal),
                             htobe64(is_roce() ? kMappedIpv4 | owner : guid_of(owner))};
  Gid gid;
  std::memcpy(gid.data(), halves, sizeof(halves));
  return gid;
}

Address Port::resolve(uint16_t lid, const uint8_t (&gid)[16]) const {
  if (!is_roce()) {
    return lid;
  }
  Address ipv4;
  std::memcpy(&ipv4, gid + sizeof(gid) - sizeof(ipv4), sizeof(ipv4));
  ipv4 = be32toh(ipv4);
  return std::ranges::equal(gid_of(ipv4), gid) ? ipv4 : 0;
}

void Device::set_up(bool up) {
  if (std::exchange(up_, up) != up) {
    announce(up ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
  }
}

void Device::set_address(Address address) {
  if (std::exchange(port_.address, address) != address) {
    publish_gid_(port_);
    announce(port_.is_roce() ? IBV_EVENT_GID_CHANGE : IBV_EVENT_LID_CHANGE);
  }
}

void Device::announce(ibv_event_type event) {
  for (EventPipe* listener : listeners_) {
    listener->raise(kPortNumber, event);
  }
}

void Device::add_context(EventPipe& async_events) {
  if (!attachment_) {
    attachment_ = wire_.attach(*this);
  }
  listeners_.insert(&async_events);
}

uint32_t Device::add_queue_pair(QueuePair& qp) {
  require(queue_pairs_.size() < UINT16_MAX, ENOMEM);
  uint32_t number;
  do {
    number = attachment_->qp_block << kQpBlockShift | ++last_qp_serial_;
  } while (!queue_pairs_.emplace(number, &qp).second);
  return number;
}

// The low byte names the device, so that one card never accepts another's key by chance.
uint32_t Device::new_memory_key() {
  constexpr uint32_t kFirstIndex = 0x1000;
  return (kFirstIndex + keys_made_++) << 8 | (port_.index + 1);
}

void Device::send(Header header, Bytes payload) {
  header.source = port_.address;
  ++counters.packets_sent;
  counters.bytes_sent += payload.size();
  wire_.send(*this, header, payload);
}

void Device::receive(const Header& header, Bytes payload) {
  ++counters.packets_received;
  if (const auto found = queue_pairs_.find(header.dest_qp); found != queue_pairs_.end()) {
    found->second->receive(header, payload);
  }
}

void Device::acknowledge() {
  for (const auto& [number, qp] : queue_pairs_) {
    qp->acknowledge();
  }
}

void Device::fire_timers() {
  for (const auto& [number, qp] : queue_pairs_) {
    qp->fire_timer();
  }
}

void Device::release_reports() {
  holding_ = false;
  for (const auto& [owner, write] : std::exchange(held_, {})) {
    write();
  }
}

void Device::release_reports_of(const QueuePair& owner) {
  for (auto& report : std::exchange(held_, {})) {
    if (report.first == &owner) {
      report.second();
    } else {
      held_.push_back(std::move(report));
    }
  }
}

}  // namespace softnic
