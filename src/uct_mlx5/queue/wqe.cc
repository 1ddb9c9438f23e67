#include "ucxft/mlx5/wqe.h"

#include <algorithm>

namespace ucxft::mlx5 {
namespace {

bool is_known(Opcode opcode) {
  return opcode == Opcode::kNop || is_send(opcode) || has_remote_segment(opcode);
}

// The segments that come before the payload.
uint32_t header_segments(Opcode opcode) {
  return 1 + (has_remote_segment(opcode) ? 1 : 0) + (is_atomic(opcode) ? 1 : 0);
}

Fault check_control(const ControlSegment& control, uint32_t qpn, WqeIndex index, uint32_t room) {
  if (control.index() != index) {
    return Fault::kWrongIndex;
  }
  if (control.qpn() != qpn) {
    return Fault::kWrongQueuePair;
  }
  const Opcode opcode = control.opcode();
  if (!is_known(opcode) || control.modifier() != 0) {
    return Fault::kUnknownOpcode;
  }
  const uint32_t required = header_segments(opcode) + (is_atomic(opcode) ? 1 : 0);
  if (control.segments() < required) {
    return Fault::kMissingSegment;
  }
  if (is_atomic(opcode) && control.segments() > required) {
    return Fault::kExtraSegment;
  }
  return blocks_for(control.segments()) > room ? Fault::kPastProducer : Fault::kNone;
}

Fault parse_payload(Ring ring, uint32_t offset, uint32_t segments, Wqe& wqe) {
  uint64_t length = 0;
  const auto header = ring.load<InlineHeader>(offset);
  if (segments > 0 && header.is_inline() && (is_send(wqe.opcode) || is_write(wqe.opcode))) {
    const size_t inline_segments = InlineHeader::segments_for(header.length());
    if (inline_segments > segments) {
      return Fault::kInlineOverrun;
    }
    wqe.inline_data = ring.view(offset + sizeof(header), header.length());
    length = header.length();
    offset += inline_segments * kSegmentSize;
    segments -= inline_segments;
  }
  wqe.gather = GatherList(ring, offset, segments);
  for (uint32_t i = 0; i < segments; ++i) {
    if (ring.load<InlineHeader>(offset + i * kSegmentSize).is_inline()) {
      return Fault::kMisplacedInline;
    }
    if (wqe.gather[i].length == 0) {
      return Fault::kEmptyDataSegment;
    }
    length += wqe.gather[i].length;
  }
  if (length > kMaxMessageSize) {
    return Fault::kMessageTooLong;
  }
  wqe.length = length;
  return is_atomic(wqe.opcode) && length != kAtomicSize ? Fault::kBadAtomicSize : Fault::kNone;
}

}  // namespace

Fault parse_wqe(Ring ring, uint32_t qpn, WqeIndex index, WqeIndex producer, Wqe& wqe) {
  const uint32_t start = Ring::offset_of(index);
  const auto control = ring.load<ControlSegment>(start);
  const uint32_t room = std::min(producer.since(index), ring.blocks());
  if (const Fault fault = check_control(control, qpn, index, room); fault != Fault::kNone) {
    return fault;
  }

  const Opcode opcode = control.opcode();
  wqe = {opcode, index, blocks_for(control.segments()), control.flags()};
  if (opcode == Opcode::kNop) {
    return Fault::kNone;  // Any further segments are padding.
  }
  if (opcode == Opcode::kSendImmediate || opcode == Opcode::kWriteImmediate) {
    wqe.immediate = control.immediate();
  }
  if (has_remote_segment(opcode)) {
    const auto remote = ring.load<RemoteSegment>(start + kSegmentSize);
    wqe.remote = {remote.address.value(), remote.rkey.value()};
  }
  if (is_atomic(opcode)) {
    const auto operands = ring.load<AtomicSegment>(start + 2 * kSegmentSize);
    wqe.swap_or_add = operands.swap_or_add.value();
    wqe.compare = opcode == Opcode::kCompareSwap ? operands.compare.value() : 0;
  }
  const uint32_t headers = header_segments(opcode);
  return parse_payload(ring, start + headers * kSegmentSize, control.segments() - headers, wqe);
}

size_t Wqe::copy_payload(size_t offset, std::span<std::byte> out) const {
  size_t copied = 0;
  const auto take = [&](Bytes piece) {
    const size_t skipped = std::min(offset, piece.size());
    const size_t count = std::min(piece.size() - skipped, out.size() - copied);
    std::copy_n(piece.data() + skipped, count, out.data() + copied);
    offset -= skipped;
    copied += count;
  };
  std::ranges::for_each(inline_data, take);
  for (uint32_t i = 0; i < gather.size(); ++i) {
    const Sge sge = gather[i];
    take({reinterpret_cast<const std::byte*>(sge.address), sge.length});
  }
  return copied;
}

}  // namespace ucxft::mlx5
