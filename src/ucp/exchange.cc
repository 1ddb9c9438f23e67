#include "ucp/exchange.h"

#include <utility>

#include "ucp/worker.h"

namespace ucxft {

void Exchange::abandon(ucs_status_t status) {
  if (request_ != nullptr) {
    peer_.worker().requests().finish(*std::exchange(request_, nullptr), status);
  }
}

void Exchange::end(ucs_status_t status) {
  Exchange::abandon(status);
  peer_.worker().exchanges().close(*this);
}

Exchanges::~Exchanges() {
  for (const Slot& slot : slots_) {
    if (slot.exchange != nullptr) {
      close(*slot.exchange);
    }
  }
}

// Closing one then needs no memory.
void Exchanges::grow() {
  slots_.emplace_back();
  free_slots_.reserve(slots_.capacity());
  free_slots_.push_back(slots_.size() - 1);
}

void Exchanges::add(Exchange& exchange, size_t size) {
  const uint32_t index = free_slots_.back();
  free_slots_.pop_back();
  serial_ = serial_ % INT32_MAX + 1;  // the top bit is a region's
  exchange.id_ = uint64_t{serial_} << 32 | index;
  exchange.peer_.exchanges().push_back(exchange);
  slots_[index] = {&exchange, size};
}

void Exchanges::close(Exchange& exchange) {
  const auto index = static_cast<uint32_t>(exchange.id_);
  pool_.destroy(exchange, std::exchange(slots_[index], {}).size);
  free_slots_.push_back(index);
}

void Exchanges::settle() {
  while (Exchange* exchange = settling_.pop_front()) {
    exchange->settle();
  }
}

}  // namespace ucxft
