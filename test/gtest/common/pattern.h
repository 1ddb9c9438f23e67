#pragma once

#include <algorithm>
#include <random>
#include <string>

namespace ucxft::test {

// Data that differs with the seed, and that no shift by a piece or a chunk leaves the same.
inline std::string pattern(size_t size, size_t seed = 0) {
  constexpr size_t kPeriod = 65521;  // a prime
  static const std::string table = [] {
    std::string bytes(kPeriod, 0);
    std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): the same in every process
    std::ranges::generate(bytes, [&] { return 1 + random() % 255; });
    return bytes;
  }();
  std::string data = table.substr(seed * 7919 % kPeriod, size);
  while (data.size() < size) {
    data.append(table, 0, size - data.size());
  }
  return data;
}

}  // namespace ucxft::test
