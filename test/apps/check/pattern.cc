#include "pattern.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <string>
#include <vector>

#include "support.h"

namespace ucxft::apps {
namespace {

constexpr size_t kOffsets = 1 << 20;

// SplitMix64.
uint64_t mix(uint64_t value) {
  value += 0x9e3779b97f4a7c15;
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

// Every message is a slice of this, so making and checking one cost a memcpy and a memcmp.
std::span<const std::byte> noise() {
  static const std::vector<uint64_t> words = [] {
    std::vector<uint64_t> result((kLargestMessage + kOffsets) / sizeof(uint64_t));
    std::ranges::generate(result, [index = uint64_t{0}]() mutable { return mix(index++); });
    return result;
  }();
  return std::as_bytes(std::span(words));
}

[[noreturn]] void reject(const MessageId& id, const std::string& problem) {
  fail("message " + std::to_string(id.number) + " with tag " + std::to_string(id.tag) +
       " from rank " + std::to_string(id.source) + " " + problem);
}

}  // namespace

std::span<const std::byte> content_of(const MessageId& id, SizeRange sizes) {
  const uint64_t hash = mix(mix(mix(mix(id.tag) + id.source) + id.destination) + id.number);
  const size_t spread = sizes.largest - sizes.smallest;
  const size_t limit = spread >> (hash % (std::bit_width(spread) + 1));
  return noise().subspan((hash >> 32) % kOffsets, sizes.smallest + mix(hash) % (limit + 1));
}

void verify(const MessageId& id, SizeRange sizes, std::span<const std::byte> received) {
  const auto expected = content_of(id, sizes);
  if (received.size() != expected.size()) {
    reject(id, "has " + std::to_string(received.size()) + " bytes, not " +
                   std::to_string(expected.size()));
  }
  if (!expected.empty() && std::memcmp(received.data(), expected.data(), expected.size()) != 0) {
    const auto wrong = std::ranges::mismatch(received, expected).in1 - received.begin();
    reject(id,
           "is wrong at byte " + std::to_string(wrong) + " of " + std::to_string(expected.size()));
  }
}

}  // namespace ucxft::apps
