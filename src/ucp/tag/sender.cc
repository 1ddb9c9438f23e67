#include "ucp/tag/sender.h"

#include "ucp/rndv/outgoing.h"
#include "ucp/worker.h"

namespace ucxft::tag {
namespace {

// All pieces are sent or queued in one go, so nothing comes between them.
void send_eager(Request& request, Peer& peer) {
  Worker& worker = peer.worker();
  Buffer& buffer = request.buffer;
  std::array<std::byte, kMaxPiece> scratch;
  Bytes piece = buffer.read(scratch);
  const auto more = [&] { return buffer.position() < buffer.length(); };
  if (piece.empty() && more()) {
    worker.requests().finish(request, UCS_ERR_INVALID_PARAM);
    return;
  }

  Exchange* receipt =
      request.synchronous ? &worker.exchanges().open<Exchange>(peer, request) : nullptr;
  if (receipt == nullptr && !more()) {
    peer.send(bytes_of(TagHeader{FrameType::kTag, request.tag}), piece);
  } else {
    peer.send(bytes_of(TagFirstHeader{.tag = request.tag,
                                      .length = static_cast<uint32_t>(buffer.length()),
                                      .receipt = receipt != nullptr ? receipt->id() : 0}),
              piece, more());
  }
  while (more() && !piece.empty()) {
    piece = buffer.read(scratch);
    peer.send(bytes_of(FrameType::kMore), piece, more() && !piece.empty());
  }

  const ucs_status_t status = more() ? UCS_ERR_INVALID_PARAM : UCS_OK;
  if (receipt == nullptr) {
    worker.requests().finish(request, status);
  } else if (status != UCS_OK) {
    receipt->abandon(status);
  }
}

void start(Request& request, Peer& peer) {
  if (request.buffer.length() < peer.rendezvous_from()) {
    send_eager(request, peer);
  } else {
    rndv::Outgoing::offer(peer, request, bytes_of(TagHeader{FrameType::kTagOffer, request.tag}));
  }
}

}  // namespace

void send(Request& request, Peer& peer) {
  request.start = start;
  peer.submit(request);
}

}  // namespace ucxft::tag
