#pragma once

#include <cstdint>
#include <vector>

#include "common/bytes.h"

namespace ucxft {

// Copies of frames, in order. An empty queue holds no memory to speak of.
class FrameQueue {
 public:
  [[nodiscard]] bool empty() const { return bytes_.empty(); }
  [[nodiscard]] size_t bytes() const { return bytes_.size() - head_; }

  void push(Bytes header, Bytes payload = {}) {
    const auto size = static_cast<Size>(header.size() + payload.size());
    for (const Bytes part : {bytes_of(size), header, payload}) {
      bytes_.insert(bytes_.end(), part.begin(), part.end());
    }
  }

  [[nodiscard]] Bytes front() const {
    Size size = 0;
    std::memcpy(&size, &bytes_[head_], sizeof(size));
    return Bytes(bytes_).subspan(head_ + sizeof(size), size);
  }

  void pop() {
    head_ += sizeof(Size) + front().size();
    if (head_ > bytes_.size() / 2) {
      bytes_.erase(bytes_.begin(), bytes_.begin() + static_cast<ptrdiff_t>(head_));
      head_ = 0;
    }
    if (bytes_.empty() && bytes_.capacity() > kKept) {
      bytes_.shrink_to_fit();
    }
  }

  // Moves all of `earlier` ahead of this queue's frames.
  void prepend(FrameQueue earlier) {
    const Bytes own = Bytes(bytes_).subspan(head_);
    earlier.bytes_.insert(earlier.bytes_.end(), own.begin(), own.end());
    *this = std::move(earlier);
  }

 private:
  using Size = uint16_t;
  static constexpr size_t kKept = 512;

  std::vector<std::byte> bytes_;
  size_t head_ = 0;
};

}  // namespace ucxft
