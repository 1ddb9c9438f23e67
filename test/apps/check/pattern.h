#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace ucxft::apps {

inline constexpr size_t kKiB = 1024;
inline constexpr size_t kLargestMessage = 4 << 20;

// What this rank has received and found right.
struct Tally {
  uint64_t messages = 0;
  uint64_t bytes = 0;
};

// Names one message of a job. Its size and bytes follow from this alone, so a receiver notices a
// message that is lost, repeated, reordered, misdelivered or damaged.
struct MessageId {
  int tag;
  int source;
  int destination;
  uint64_t number;
};

// Both ends are included.
struct SizeRange {
  size_t smallest;
  size_t largest;
};

// Sizes are spread evenly over their number of bits, so every protocol threshold is crossed.
std::span<const std::byte> content_of(const MessageId& id, SizeRange sizes);

// Ends the job, naming the first wrong byte, unless `received` is exactly that message.
void verify(const MessageId& id, SizeRange sizes, std::span<const std::byte> received);

}  // namespace ucxft::apps
