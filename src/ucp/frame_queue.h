#pragma once

#include <cstdint>
#include <list>
#include <vector>

#include "common/bytes.h"

namespace ucxft {

// Copies of frames, in order. It takes little more memory than they do, also while it grows, and
// when empty it holds none to speak of.
class FrameQueue {
 public:
  [[nodiscard]] bool empty() const { return bytes_ == 0; }
  [[nodiscard]] size_t bytes() const { return bytes_; }

  void push(Bytes header, Bytes payload = {}) {
    const auto size = static_cast<Size>(header.size() + payload.size());
    if (chunks_.empty() || chunks_.back().bytes.size() + sizeof(size) + size > kChunkSize) {
      chunks_.emplace_back().bytes.reserve(empty() ? sizeof(size) + size : kChunkSize);
    }
    std::vector<std::byte>& last = chunks_.back().bytes;
    for (const Bytes part : {bytes_of(size), header, payload}) {
      last.insert(last.end(), part.begin(), part.end());
    }
    bytes_ += sizeof(size) + size;
  }

  [[nodiscard]] Bytes front() const {
    const Chunk& first = chunks_.front();
    Size size = 0;
    std::memcpy(&size, &first.bytes[first.head], sizeof(size));
    return Bytes(first.bytes).subspan(first.head + sizeof(size), size);
  }

  void pop() {
    const size_t size = sizeof(Size) + front().size();
    Chunk& first = chunks_.front();
    bytes_ -= size;
    first.head += size;
    if (empty() && first.bytes.capacity() <= kKept) {
      first.bytes.clear();
      first.head = 0;
    } else if (first.head == first.bytes.size()) {
      chunks_.pop_front();
    }
  }

  // Moves all of `earlier` ahead of this queue's frames.
  void prepend(FrameQueue earlier) {
    if (empty()) {
      *this = std::move(earlier);
    } else if (!earlier.empty()) {
      chunks_.splice(chunks_.begin(), earlier.chunks_);
      bytes_ += earlier.bytes_;
    }
  }

 private:
  using Size = uint16_t;
  static constexpr size_t kChunkSize = size_t{64} << 10;
  static constexpr size_t kKept = 512;

  struct Chunk {
    std::vector<std::byte> bytes;
    size_t head = 0;
  };

  std::list<Chunk> chunks_;
  size_t bytes_ = 0;
};

}  // namespace ucxft
