#pragma once

#include <memory>
#include <vector>

#include "common/list.h"
#include "ucp/block_pool.h"
#include "ucp/request.h"
#include "ucp/wire.h"

namespace ucxft {

struct OfPeer;
struct Runnable;
struct Settling;

// An operation that needs an answer from the peer, which names it by its id.
// By itself it waits for one receipt, as a flush or a synchronous send does.
class Exchange : public Link<OfPeer>, public Link<Runnable>, public Link<Settling> {
 public:
  Exchange(Peer& peer, Request* request) : peer_(peer), request_(request) {}
  virtual ~Exchange() = default;

  [[nodiscard]] ExchangeId id() const { return id_; }
  [[nodiscard]] Peer& peer() const { return peer_; }
  [[nodiscard]] Request* request() const { return request_; }

  // A lane is using the request's buffer.
  [[nodiscard]] virtual bool in_flight() const { return false; }

  // That, or the peer may be reading it by itself.
  [[nodiscard]] virtual bool exposes_buffer() const { return in_flight(); }

  virtual void on_receipt(ucs_status_t status) { end(status); }

  // The user will not wait for it. Its request finishes now, but the peer may still answer.
  virtual void abandon(ucs_status_t status);

  // The peer is gone and its lanes are destroyed.
  virtual void on_peer_gone(ucs_status_t status) { end(status); }

  // Does what there is room for. True when it wants no more turns for now.
  virtual bool run() { return true; }

  // Follows up on something that happened where it could not act.
  virtual void settle() {}

 protected:
  // Finishes the request and destroys this object.
  void end(ucs_status_t status);

  Peer& peer_;
  Request* request_;  // null if the user does not wait for it

 private:
  friend class Exchanges;

  ExchangeId id_ = 0;
};

// Owns a worker's exchanges. Ids come from the wire, so a stale or foreign one finds nothing.
class Exchanges {
 public:
  explicit Exchanges(BlockPool& pool) : pool_(pool) {}
  ~Exchanges();

  template <typename T, typename... Arguments>
  T& open(Arguments&&... arguments) {
    if (free_slots_.empty()) [[unlikely]] {
      grow();
    }
    T& exchange = *new (pool_.allocate(sizeof(T))) T(std::forward<Arguments>(arguments)...);
    add(exchange, sizeof(T));
    return exchange;
  }

  template <typename T = Exchange>
  [[nodiscard]] T* find(const Peer& peer, ExchangeId id) const {
    const auto index = static_cast<uint32_t>(id);
    Exchange* found = index < slots_.size() ? slots_[index].exchange : nullptr;
    return found != nullptr && found->id_ == id && &found->peer_ == &peer ? dynamic_cast<T*>(found)
                                                                          : nullptr;
  }

  void close(Exchange& exchange);

  void settle_later(Exchange& exchange) { settling_.push_back(exchange); }
  [[nodiscard]] bool unsettled() const { return !settling_.empty(); }
  void settle();

 private:
  struct Slot {
    Exchange* exchange = nullptr;
    size_t size = 0;
  };

  void grow();
  void add(Exchange& exchange, size_t size);

  BlockPool& pool_;

  List<Exchange, Settling> settling_;
  std::vector<Slot> slots_;
  std::vector<uint32_t> free_slots_;
  uint32_t serial_ = 0;
};

}  // namespace ucxft
