#include "ucp/rma/initiator.h"

#include <cinttypes>

#include "common/log.h"
#include "ucp/flush.h"
#include "ucp/rma/atomic.h"
#include "ucp/rma/store.h"
#include "ucp/rma/transfers.h"
#include "ucp/worker.h"

namespace ucxft::rma {
namespace {

// The target copies its replies into a queue, so it may owe only this much.
constexpr size_t kReplyWindow = size_t{1} << 20;
constexpr size_t kReplyOverhead = 32;

// A get or a fetching atomic whose result comes in frames.
class Fetch final : public Exchange {
 public:
  Fetch(Peer& peer, Request& request)
      : Exchange(peer, &request),
        missing_(request.memory()),
        charge_(missing_.size() + kReplyOverhead) {
    peer.order().reply_bytes += charge_;
  }

  void on_piece(Bytes piece) {
    if (piece.size() > missing_.size()) {
      throw MalformedFrame("a reply is longer than what was asked for");
    }
    if (request_ != nullptr) {
      copy_bytes(missing_.data(), piece);
    }
    missing_ = missing_.subspan(piece.size());
    if (missing_.empty()) {
      on_receipt(UCS_OK);
    }
  }

  void on_receipt(ucs_status_t status) override {
    peer_.order().reply_bytes -= charge_;
    status = status == UCS_OK && !missing_.empty() ? UCS_ERR_IO_ERROR : status;
    note_end(peer_, request_, status);
    end(status);
  }

 private:
  MutableBytes missing_;
  size_t charge_;
};

// Nothing while the peer owes too many replies.
std::optional<ExchangeId> open_fetch(Request& request, Peer& peer) {
  if (peer.order().reply_bytes >= kReplyWindow) {
    return std::nullopt;
  }
  return peer.worker().exchanges().open<Fetch>(peer, request).id();
}

// The card's key for a lane that can put, and so is in token mode.
std::optional<uint32_t> card_key(const LaneInUse* lane, const RemoteKey& key) {
  return lane != nullptr && lane->channel->traits().max_put > 0 ? key.card_keys[lane->remote_rail]
                                                                : std::nullopt;
}

bool by_card(const Peer& peer, const RemoteKey& key) {
  return !peer.bulk_lanes().empty() && card_key(&peer.bulk_lanes().front(), key);
}

[[gnu::always_inline]] inline bool put_at_once(Peer& peer, Bytes data, const RemoteKey& key,
                                               uint64_t address) {
  if (key.mapping != nullptr) {
    return clear_fences(peer) && (store(key.local(address), data), true);
  }
  const LaneInUse* lane = peer.card_can_put() ? peer.direct_lane() : nullptr;
  if (const auto card = card_key(lane, key)) {
    if (data.size() > kMaxCopiedPut) {
      return false;
    }
    // The card would overtake a message that the peer's software has yet to carry out.
    if (peer.order().messages.clears_fence() || clear_fences(peer)) {
      if (!lane->channel->put_copy(data, {address, *card})) {
        return false;
      }
      ++peer.order().card_puts.sent;
      peer.note_posted();
      return true;
    }
  }
  if (data.size() > peer.eager_limit() || !peer.takes(data.size())) {
    return false;
  }
  put_as_frames(peer, data, key.region, address);
  return true;
}

bool get_at_once(Peer& peer, MutableBytes to, const RemoteKey& key, uint64_t address) {
  return key.mapping != nullptr && clear_fences(peer) &&
         (std::memmove(to.data(), key.local(address), to.size()), true);
}

bool atomic_at_once(Peer& peer, const Atomic& atomic, std::byte* result, const RemoteKey& key,
                    uint64_t address) {
  if (key.mapping != nullptr) {
    return clear_fences(peer) && (execute(atomic, key.local(address), result), true);
  }
  if (result != nullptr) {
    return false;
  }
  send_operation(peer,
                 bytes_of(AtomicHeader{
                     .region = key.region, .address = address, .atomic = atomic, .reply_to = 0}));
  return true;
}

bool finish(Request& request) {
  request.worker->requests().finish(request, UCS_OK);
  return true;
}

bool start_put(Request& request, Peer& peer, const RemoteKey& key, uint64_t address) {
  if (put_at_once(peer, request.memory(), key, address)) {
    return finish(request);
  }
  // A short put waits for room on the lane; a long one is worth a transfer.
  const size_t longest_copy = peer.card_can_put() ? kMaxCopiedPut : peer.eager_limit();
  if (key.mapping != nullptr || request.memory().size() <= longest_copy || !clear_fences(peer)) {
    return false;
  }
  peer.worker().exchanges().open<Put>(peer, request, key, address).begin();
  return true;
}

bool start_get(Request& request, Peer& peer, const RemoteKey& key, uint64_t address) {
  const MutableBytes to = request.memory();
  if (key.mapping != nullptr) {
    return get_at_once(peer, to, key, address) && finish(request);
  }
  if (to.size() > std::min(peer.eager_limit(), kMaxReply) || by_card(peer, key)) {
    if (!clear_fences(peer)) {
      return false;
    }
    peer.worker().exchanges().open<Get>(peer, request, key, address).begin();
    return true;
  }
  const auto fetch = open_fetch(request, peer);
  if (fetch) {
    send_operation(peer,
                   bytes_of(GetHeader{FrameType::kGet, key.region, address, to.size(), *fetch, 0}));
  }
  return fetch.has_value();
}

bool start_atomic(Request& request, Peer& peer, const Atomic& atomic, const RemoteKey& key,
                  uint64_t address) {
  if (atomic_at_once(peer, atomic, request.buffer.data(), key, address)) {
    return finish(request);
  }
  const auto fetch = key.mapping == nullptr ? open_fetch(request, peer) : std::nullopt;
  if (fetch) {
    send_operation(
        peer, bytes_of(AtomicHeader{
                  .region = key.region, .address = address, .atomic = atomic, .reply_to = *fetch}));
  }
  return fetch.has_value();
}

// The key is shared only if the operation has to wait: the user may destroy it meanwhile.
template <typename Start>
void submit(Request& request, Peer& peer, const SharedKey& key, Start start) {
  if (!peer.ready() || !start(request, peer, *key)) {
    peer.enqueue(request, [key, start](Request& waiting, Peer& target) {
      if (!key->known_stale()) {
        return start(waiting, target, *key);
      }
      note_end(target, &waiting, UCS_ERR_INVALID_ADDR);
      waiting.note(UCS_ERR_INVALID_ADDR);
      return finish(waiting);
    });
  }
}

}  // namespace

bool try_put(Peer& peer, Bytes data, const RemoteKey& key, uint64_t address) {
  return peer.ready() && put_at_once(peer, data, key, address);
}

bool try_get(Peer& peer, MutableBytes to, const RemoteKey& key, uint64_t address) {
  return peer.ready() && get_at_once(peer, to, key, address);
}

bool try_atomic(Peer& peer, const Atomic& atomic, std::byte* result, const RemoteKey& key,
                uint64_t address) {
  return peer.ready() && atomic_at_once(peer, atomic, result, key, address);
}

void put(Request& request, Peer& peer, const SharedKey& key, uint64_t address) {
  submit(request, peer, key, [address](Request& r, Peer& p, const RemoteKey& k) {
    return start_put(r, p, k, address);
  });
}

void get(Request& request, Peer& peer, const SharedKey& key, uint64_t address) {
  submit(request, peer, key, [address](Request& r, Peer& p, const RemoteKey& k) {
    return start_get(r, p, k, address);
  });
}

void atomic(Request& request, Peer& peer, const Atomic& atomic, const SharedKey& key,
            uint64_t address) {
  submit(request, peer, key, [atomic, address](Request& r, Peer& p, const RemoteKey& k) {
    return start_atomic(r, p, atomic, k, address);
  });
}

void put_as_frames(Peer& peer, Bytes data, RegionId region, uint64_t address) {
  const auto header_at = [&](size_t offset) {
    return PutHeader{.region = region, .address = address + offset};
  };
  const Bytes last = peer.send_all_but_last(data, header_at);
  send_operation(peer, bytes_of(header_at(data.size() - last.size())), last);
}

void note_end(Peer& peer, const Request* request, ucs_status_t status) {
  if (status != UCS_OK && status != UCS_ERR_CANCELED) [[unlikely]] {
    UCXFT_ERROR("a one-sided operation at %s failed: %s. Is its key stale?",
                peer.address().name.c_str(), ucs_status_string(status));
    if (request != nullptr && request->released) {
      peer.order().fault = status;
    }
  }
}

void on_reply(Peer& peer, Bytes frame) {
  auto* fetch = peer.worker().exchanges().find<Fetch>(peer, take_header<PieceHeader>(frame).to);
  if (fetch == nullptr) {
    throw MalformedFrame("a reply was not asked for");
  }
  fetch->on_piece(frame);
}

void on_fault(Peer& peer, Bytes frame) {
  const auto header = take_header<PutHeader>(frame);
  if (std::exchange(peer.order().fault, UCS_ERR_INVALID_ADDR) == UCS_OK) {
    UCXFT_ERROR("%s refused a put or an atomic at %#" PRIx64
                ": the key is stale. The next flush fails",
                peer.address().name.c_str(), uint64_t{header.address});
  }
}

}  // namespace ucxft::rma
