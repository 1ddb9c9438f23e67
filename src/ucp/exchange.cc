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

void Exchanges::add(std::unique_ptr<Exchange> exchange) {
  if (free_slots_.empty()) {
    free_slots_.push_back(slots_.size());
    slots_.emplace_back();
  }
  const uint32_t index = free_slots_.back();
  free_slots_.pop_back();
  serial_ = serial_ % INT32_MAX + 1;  // the top bit is a region's
  exchange->id_ = uint64_t{serial_} << 32 | index;
  exchange->peer_.exchanges().push_back(*exchange);
  slots_[index] = std::move(exchange);
}

void Exchanges::close(Exchange& exchange) {
  const auto index = static_cast<uint32_t>(exchange.id_);
  slots_[index].reset();
  free_slots_.push_back(index);
}

void Exchanges::settle() {
  while (Exchange* exchange = settling_.pop_front()) {
    exchange->settle();
  }
}

}  // namespace ucxft
