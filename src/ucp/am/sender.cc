#include "ucp/am/sender.h"

#include "ucp/eager.h"
#include "ucp/rndv/outgoing.h"
#include "ucp/worker.h"

namespace ucxft::am {
namespace {

static_assert(sizeof(AmHeader) + kMaxHeader + sizeof(Offer) + kMaxRails * sizeof(RailKey) <=
              kMaxFrame);

// Our header and the user's, as one.
class Front {
 public:
  Front(FrameType type, const Heading& heading, size_t length, bool looks_eager = false) {
    AmHeader header = header_of(type, heading, length);
    header.flags |= looks_eager ? AmHeader::kLooksEager : 0;
    end_ = copy_bytes(copy_bytes(bytes_.data(), bytes_of(header)), heading.header);
  }

  [[nodiscard]] Bytes bytes() const { return {bytes_.data(), end_}; }

 private:
  std::array<std::byte, sizeof(AmHeader) + kMaxHeader> bytes_;
  const std::byte* end_;
};

bool start(Request& request, Peer& peer, const Heading& heading) {
  Buffer& buffer = request.buffer;
  if (!goes_eagerly(peer, heading, buffer.length())) {
    // Handlers count on eager delivery where it was asked for, and of what fits into one frame.
    const bool looks_eager =
        (heading.flags & UCP_AM_SEND_FLAG_RNDV) == 0 &&
        ((heading.flags & UCP_AM_SEND_FLAG_EAGER) != 0 ||
         buffer.length() < std::min(kMaxPiece, peer.rndv_threshold().value_or(kMaxPiece)));
    rndv::Outgoing::offer(peer, request,
                          Front(FrameType::kAmOffer, heading, 0, looks_eager).bytes());
    return true;
  }
  if (!peer.takes(buffer.length())) {
    return false;
  }
  std::array<std::byte, kMaxPiece> scratch;
  const size_t room = kMaxPiece - heading.header.size();
  // A generic datatype may not be able to fill a small gap, so it starts in a frame of its own.
  const Bytes first = buffer.length() <= room ? buffer.read(scratch) : Bytes();
  peer.send(Front(FrameType::kAm, heading, buffer.length()).bytes(), first, !buffer.at_end());
  request.worker->requests().finish(request, send_rest(peer, buffer, scratch));
  return true;
}

}  // namespace

void send_with_header(Peer& peer, const Heading& heading, Bytes data) {
  peer.send(Front(FrameType::kAm, heading, data.size()).bytes(), data);
}

void send(Request& request, Peer& peer, const Heading& heading) {
  if (peer.ready() && start(request, peer, heading)) {
    return;
  }
  peer.enqueue(request,
               [heading, header = std::vector(heading.header.begin(), heading.header.end())](
                   Request& waiting, Peer& target) {
                 return start(waiting, target, {heading.to, heading.id, heading.flags, header});
               });
}

}  // namespace ucxft::am
