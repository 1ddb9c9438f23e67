#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "common/bytes.h"

namespace ucxft::rndv {

// The long data that a worker is sending, and has sent of late.
class Outflow {
 public:
  void on_start(size_t bytes) { under_way_ += bytes; }
  void on_end(size_t bytes) { under_way_ -= bytes; }
  [[nodiscard]] bool empty() const { return under_way_ == 0; }

  // Asked once for each buffer, as it is about to leave.
  [[nodiscard]] bool is_worth_lending(Bytes data) {
    if (data.size() < kLeastLent) {
      return false;
    }
    auto entry = std::ranges::find(recent_, data.data(), &Sent::data);
    const bool is_cached = entry != recent_.end() && bytes_sent_ <= entry->cached_until;
    if (entry == recent_.end()) {
      entry = std::ranges::min_element(recent_, {}, &Sent::cached_until);
    }
    *entry = {data.data(), bytes_sent_ + kCacheSize};
    bytes_sent_ += data.size();
    return !is_cached && under_way_ >= kLeastUnderWay;
  }

 private:
  // A loan ends with a message of its own and a round trip, which other data must hide.
  static constexpr size_t kLeastLent = size_t{256} << 10;
  static constexpr size_t kLeastUnderWay = size_t{4} << 20;

  // Memory that is still in the CPU's cache is cheaper to copy than to lend.
  static constexpr size_t kCacheSize = size_t{4} << 20;

  struct Sent {
    const std::byte* data = nullptr;
    uint64_t cached_until = 0;  // in bytes sent
  };

  size_t under_way_ = 0;
  std::array<Sent, 16> recent_;
  uint64_t bytes_sent_ = 0;
};

}  // namespace ucxft::rndv
