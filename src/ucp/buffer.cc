#include "ucp/buffer.h"

#include <algorithm>
#include <utility>

#include "common/error.h"
#include "common/log.h"

namespace ucxft {

void Buffer::open_scattered(size_t count, ucp_datatype_t datatype, Direction direction) {
  switch (datatype & UCP_DATATYPE_CLASS_MASK) {
    case UCP_DATATYPE_IOV: {
      const std::span entries(reinterpret_cast<const ucp_dt_iov_t*>(data_), count);
      for (const ucp_dt_iov_t& entry : entries) {
        length_ += entry.length;
      }
      if (count == 1) {
        data_ = static_cast<std::byte*>(entries[0].buffer);
      } else if (count > 1) {
        iov_ = entries.data();
      }
      break;
    }
    case UCP_DATATYPE_GENERIC: {
      generic_ = GenericDatatype::from(datatype);
      void* state = direction == Direction::kSend
                        ? generic_->ops.start_pack(generic_->context, data_, count)
                        : generic_->ops.start_unpack(generic_->context, data_, count);
      data_ = static_cast<std::byte*>(state);
      length_ = generic_->ops.packed_size(state);
      break;
    }
    default:
      throw Error(UCS_ERR_INVALID_PARAM, "the datatype is not contiguous, iov or generic");
  }
}

void Buffer::finish_generic() { std::exchange(generic_, nullptr)->ops.finish(data_); }

MutableBytes Buffer::next_iov_run(size_t most) {
  while (iov_offset_ == iov_->length) {
    ++iov_;
    iov_offset_ = 0;
  }
  const MutableBytes run(static_cast<std::byte*>(iov_->buffer) + iov_offset_,
                         std::min(most, iov_->length - iov_offset_));
  iov_offset_ += run.size();
  return run;
}

Bytes Buffer::read(MutableBytes scratch) {
  const size_t wanted = std::min(scratch.size(), length_ - position_);
  Bytes piece = scratch.first(wanted);
  if (contiguous()) {
    piece = {data_ + position_, wanted};
  } else if (generic_ == nullptr) {
    for (std::byte* end = scratch.data(); end != scratch.data() + wanted;) {
      end = copy_bytes(end, next_iov_run(scratch.data() + wanted - end));
    }
  } else if (wanted > 0) {
    const size_t packed = generic_->ops.pack(data_, position_, scratch.data(), wanted);
    if (packed == 0 || packed > wanted) {
      UCXFT_ERROR("a generic datatype packed %zu bytes at offset %zu, when asked for %zu", packed,
                  position_, wanted);
      return {};
    }
    piece = piece.first(packed);
  }
  position_ += piece.size();
  return piece;
}

ucs_status_t Buffer::write_scattered(Bytes piece) {
  const size_t offset = std::exchange(position_, position_ + piece.size());
  if (generic_ != nullptr) {
    return piece.empty() ? UCS_OK : generic_->ops.unpack(data_, offset, piece.data(), piece.size());
  }
  while (!piece.empty()) {
    const MutableBytes run = next_iov_run(piece.size());
    copy_bytes(run.data(), piece.first(run.size()));
    piece = piece.subspan(run.size());
  }
  return UCS_OK;
}

}  // namespace ucxft
