#pragma once

// A target reads its input as a script: it makes valid traffic or structures, and damages them. So
// even random input reaches deep, and no corpus has to be kept.

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <source_location>

#include "common/bytes.h"

namespace ucxft::fuzz {

// Past its end it gives zeros.
class Input {
 public:
  explicit Input(Bytes bytes) : rest_(bytes) {}

  [[nodiscard]] bool empty() const { return rest_.empty(); }

  Bytes bytes(size_t most) {
    const Bytes taken = rest_.first(std::min(most, rest_.size()));
    rest_ = rest_.subspan(taken.size());
    return taken;
  }

  template <WireType T = uint8_t>
  T next() {
    T value{};
    copy_bytes(reinterpret_cast<std::byte*>(&value), bytes(sizeof(value)));
    return value;
  }

  size_t below(size_t limit) { return (limit <= 256 ? next() : next<uint16_t>()) % limit; }

  // Changes a few bytes, or puts a number at the edge of its range.
  void damage(MutableBytes data) {
    if (data.empty()) {
      return;
    }
    const MutableBytes from = data.subspan(below(std::min<size_t>(data.size(), 2048)));
    const uint8_t how = next();
    const MutableBytes field = from.first(std::min<size_t>(from.size(), 1 << how % 4));
    if (how / 4 % 4 == 0) {
      std::ranges::fill(field, how < 128 ? std::byte{0} : std::byte{0xff});
    } else if (how / 4 % 4 == 1) {
      copy_bytes(field.data(), bytes(field.size()));
    } else {
      field[0] = static_cast<std::byte>(static_cast<int>(field[0]) + how / 16 - 8);
    }
  }

 private:
  Bytes rest_;
};

inline void check(bool holds, std::source_location where = std::source_location::current()) {
  if (!holds) {
    fprintf(stderr, "%s:%u: the check failed\n", where.file_name(), where.line());
    abort();
  }
}

// worker_targets.cc
void frames(Input& input);
void control_messages(Input& input);
void remote_keys(Input& input);
void addresses(Input& input);

// lane_targets.cc
void tcp_records(Input& input);
void tokens(Input& input);
void wqes(Input& input);

}  // namespace ucxft::fuzz
