#pragma once

#include <array>
#include <cstdint>

#include "stream.h"

namespace ucxft::apps {

// Windows of non-blocking messages to and from every other rank. One is always in flight, since
// the next starts before the last is waited for.
class Windows {
 public:
  enum class Match { kBySource, kAnySource };

  Windows(const Stream& stream, int depth, Match match)
      : stream_(stream), depth_(depth), match_(match) {}
  Windows(const Windows&) = delete;
  Windows& operator=(const Windows&) = delete;

  void advance();
  void drain();

 private:
  Stream stream_;
  const int depth_;
  const Match match_;
  std::array<Batch, 2> batches_{Batch(stream_), Batch(stream_)};
  uint64_t started_ = 0;
};

// pass_strided sends blocks of one size into blocks of another.
inline constexpr size_t kSentBlock = 24;
inline constexpr size_t kReceivedBlock = 40;

// Sizes for pass_strided: always the same, and a multiple of both blocks.
constexpr SizeRange strided_sizes(size_t multiple) {
  const size_t size = multiple * kSentBlock * kReceivedBlock;
  return {size, size};
}

// Each of these passes one message round the ring of ranks.
void pass_synchronously(Stream& stream);
void pass_to_probe(Stream& stream);
void pass_to_matched_probe(Stream& stream);
void pass_strided(Stream& stream);

// A broadcast and an all-to-all; `round` moves the root and the content.
void run_collectives(uint64_t round);

}  // namespace ucxft::apps
