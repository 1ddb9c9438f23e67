#include "ucp/rma/target.h"

#include "ucp/rma/atomic.h"
#include "ucp/rma/store.h"
#include "ucp/rma/transfers.h"
#include "ucp/worker.h"

namespace ucxft::rma {
namespace {

void send_fault(Peer& peer, uint64_t address) {
  peer.send(bytes_of(PutHeader{FrameType::kFault, 0, address}));
}

void write(Peer& peer, RegionId region, uint64_t address, Bytes data) {
  std::byte* target = peer.worker().regions().reach(region, address, data.size(), kWrite);
  target != nullptr ? store(target, data) : send_fault(peer, address);
}

void reply(Peer& peer, ExchangeId to, Bytes data) {
  const PieceHeader header{FrameType::kReply, to};
  if (!data.empty()) {
    peer.send(bytes_of(header), peer.send_all_but_last(data, [&](size_t) { return header; }));
  }
}

}  // namespace

void on_put(Peer& peer, Bytes frame) {
  const auto header = take_header<PutHeader>(frame);
  write(peer, header.region, header.address, frame);
}

void on_card_put(Peer& peer, Bytes frame) {
  const auto header = take_header<CardPutHeader>(frame);
  write(peer, peer.worker().context().regions.translate(header.key.rail, header.key.key),
        header.address, frame);
}

void on_get(Peer& peer, Bytes frame) {
  const auto get = take_header<GetHeader>(frame);
  if (get.length == 0 || (get.type == FrameType::kGet && get.length > kMaxReply)) {
    throw MalformedFrame("a get has a wrong length");
  }
  const std::byte* source =
      peer.worker().regions().reach(get.region, get.address, get.length, kRead);
  if (source == nullptr) {
    peer.send_receipt(get.reply_to, UCS_ERR_INVALID_ADDR);
  } else if (get.type == FrameType::kGet) {
    reply(peer, get.reply_to, {source, get.length});
  } else {
    peer.worker().exchanges().open<GetResponse>(peer, get).begin();
  }
}

void on_atomic(Peer& peer, Bytes frame) {
  const auto header = take_header<AtomicHeader>(frame);
  if (!is_valid(header.atomic, header.address)) {
    throw MalformedFrame("an atomic has a wrong operation, size or alignment");
  }
  const bool fetches = header.reply_to != 0;
  std::byte* word = peer.worker().regions().reach(header.region, header.address, header.atomic.size,
                                                  fetches ? kRead | kWrite : kWrite);
  if (word == nullptr) {
    fetches ? peer.send_receipt(header.reply_to, UCS_ERR_INVALID_ADDR)
            : send_fault(peer, header.address);
    return;
  }
  std::array<std::byte, sizeof(uint64_t)> old{};
  execute(header.atomic, word, old.data());
  if (fetches) {
    reply(peer, header.reply_to, Bytes(old).first(header.atomic.size));
  }
}

std::byte* bulk_target(Peer& peer, const BulkHeader& header) {
  return peer.worker().regions().reach(header.transfer, header.offset, header.length, kWrite);
}

void on_bulk_placed(Peer& peer, const BulkHeader& header) {
  if (bulk_target(peer, header) == nullptr) {
    send_fault(peer, header.offset);
  }
}

}  // namespace ucxft::rma
