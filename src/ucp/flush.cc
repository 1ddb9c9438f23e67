#include "ucp/flush.h"

#include "ucp/worker.h"

namespace ucxft {
namespace {

// Learns that all that was sent so far has taken effect. The card can tell if only it had work to
// do. Otherwise the question goes to the peer's software, in the ordered stream, and so survives
// failovers like any frame.
class Confirmation final : public Exchange, private Completion {
 public:
  Confirmation(Peer& peer, Request* request) : Exchange(peer, request) {
    ++peer.order().confirmations;
  }

  void ask() {
    const rma::Order& order = peer_.order();
    messages_ = order.messages.sent;
    card_puts_ = order.card_puts.sent;
    card_lanes_ = order.card_lanes.sent;
    const LaneInUse* lane = peer_.direct_lane();
    if (!order.messages.settled() || !order.card_lanes.settled() || order.card_puts.settled() ||
        lane == nullptr || !lane->channel->flush(*this)) {
      peer_.send(bytes_of(ExchangeHeader{FrameType::kFlush, id(), UCS_OK}));
    } else {
      on_card_ = true;
    }
    frames_ = peer_.frames_posted();
  }

  // Makes it the answer to a flush, if it has none and nothing has been sent behind it.
  [[nodiscard]] bool adopt(Request& part) {
    const bool covers_all = request_ == nullptr && peer_.has_posted_only(frames_) &&
                            card_puts_ == peer_.order().card_puts.sent;
    request_ = covers_all ? &part : request_;
    return covers_all;
  }

  void on_receipt(ucs_status_t /*status*/) override {
    if (on_card_) {
      throw MalformedFrame("a receipt was not asked for");
    }
    rma::Order& order = peer_.order();
    --order.confirmations;
    order.messages.confirmed = std::max(order.messages.confirmed, messages_);
    order.card_puts.confirmed = std::max(order.card_puts.confirmed, card_puts_);
    order.card_lanes.confirmed = std::max(order.card_lanes.confirmed, card_lanes_);
    end(request_ != nullptr ? std::exchange(order.fault, UCS_OK) : UCS_OK);
  }

  void settle() override { answered_ ? on_receipt(UCS_OK) : ask(); }

 private:
  void complete(ucs_status_t status) override {
    on_card_ = false;
    answered_ = status == UCS_OK;
    peer_.worker().exchanges().settle_later(*this);
  }
  void reissue(size_t /*delivered*/) override { complete(UCS_ERR_CANCELED); }

  uint32_t frames_ = 0;
  uint64_t messages_ = 0;
  uint64_t card_puts_ = 0;
  uint64_t card_lanes_ = 0;
  bool on_card_ = false;
  bool answered_ = false;
};

bool start_flush(Request& part, Peer& peer) {
  if (peer.has_parked(part.endpoint)) {
    peer.park(part, start_flush);
    return true;
  }
  if (peer.order().transfers > 0) {
    return false;
  }
  if (peer.order().settled() && peer.delivered()) {
    peer.worker().requests().finish(part, std::exchange(peer.order().fault, UCS_OK));
    return true;
  }
  Exchanges& exchanges = peer.worker().exchanges();
  auto* early =
      exchanges.find<Confirmation>(peer, std::exchange(peer.order().early_confirmation, 0));
  if (early == nullptr || !early->adopt(part)) {
    exchanges.open<Confirmation>(peer, &part).ask();
  }
  return true;
}

[[gnu::noinline]] Confirmation& open_confirmation(Peer& peer) {
  return peer.worker().exchanges().open<Confirmation>(peer, nullptr);
}

bool has_nothing_to_flush(Peer& peer, uint64_t endpoint) {
  return peer.order().settled() && peer.idle() && !peer.has_parked(endpoint);
}

bool holds_or_confirm(Peer& peer, bool holds) {
  if (!holds && peer.order().confirmations == 0) [[unlikely]] {
    open_confirmation(peer).ask();
  }
  return holds;
}

bool pass_fence(rma::Order& order) {
  if (order.transfers > 0) {
    return false;
  }
  order.messages.fenced = order.messages.sent;
  order.card_puts.fenced = order.card_puts.sent;
  return true;
}

}  // namespace

void send_with_confirmation(Peer& peer, Bytes header, Bytes payload) {
  Confirmation& confirmation = open_confirmation(peer);
  peer.send(header, payload, true);
  peer.order().early_confirmation = confirmation.id();
  confirmation.ask();
}

bool is_flushed(Peer& peer) {
  const rma::Order& order = peer.order();
  return order.messages.sent == order.flushed_at && order.fault == UCS_OK && !peer.gone() &&
         has_nothing_to_flush(peer, 0);
}

void add_flush_part(Request& flush, Peer& peer) {
  if (rma::Order& order = peer.order(); order.messages.sent != order.flushed_at) {
    order.flushes_each = order.messages.sent - order.flushed_at == 1;
    order.flushed_at = order.messages.sent;
  }
  if (peer.gone() || has_nothing_to_flush(peer, flush.endpoint)) {
    flush.note(std::exchange(peer.order().fault, UCS_OK));
    return;
  }
  Request& part = peer.worker().requests().make_part(flush);
  part.is_flush = true;
  peer.submit(part, start_flush);
}

void fence(Peer& peer) {
  if (peer.gone() || (peer.ready() && pass_fence(peer.order()))) {
    return;
  }
  peer.enqueue(peer.worker().requests().make_internal(), [](Request& barrier, Peer& target) {
    const bool passed = pass_fence(target.order());
    if (passed) {
      barrier.worker->requests().finish(barrier, UCS_OK);
    }
    return passed;
  });
}

bool clear_fences(Peer& peer) {
  return holds_or_confirm(
      peer, peer.order().messages.clears_fence() && peer.order().card_puts.clears_fence());
}

bool clear_withdrawals(Peer& peer) {
  return holds_or_confirm(peer, peer.order().card_lanes.settled());
}

}  // namespace ucxft
