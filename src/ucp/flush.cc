#include "ucp/flush.h"

#include "ucp/worker.h"

namespace ucxft {
namespace {

void ask_for_receipt(Request& part, Peer& peer) {
  const Exchange& exchange = peer.worker().exchanges().open<Exchange>(peer, part);
  peer.send(bytes_of(ExchangeHeader{FrameType::kFlush, exchange.id(), UCS_OK}));
}

void on_part_complete(Request& part, ucs_status_t status) {
  auto& flush = *static_cast<Request*>(part.callback.user_data);
  flush.note(status);
  if (--flush.count == 0) {
    flush.worker->requests().complete(flush);
  }
}

}  // namespace

void add_flush_part(Request& flush, Peer& peer) {
  if (peer.idle()) {
    return;
  }
  Request& part = peer.worker().requests().make();
  part.released = part.is_flush = true;
  part.endpoint = flush.endpoint;
  part.callback = {.invoke = on_part_complete, .user_data = &flush};
  part.start = ask_for_receipt;
  ++flush.count;
  peer.submit(part);
}

}  // namespace ucxft
