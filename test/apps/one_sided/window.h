#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "check/pattern.h"

namespace ucxft::apps {

using Word = uint64_t;

// What every rank exposes to the others. It starts as zeros.
struct Exposed {
  Word fetched_count;
  Word posted_count;
  Word lock;
  Word guarded_count;
  Word parcels;
  Word visits;
  std::array<std::array<Word, 32>, 2> flag_banks;
  std::array<std::byte, 1024 * kKiB> parcel;
  std::array<std::array<std::byte, 512 * kKiB>, 12> shelves;
};

// The one-sided calls that MPI and OpenSHMEM have in common. As in OpenSHMEM, a place on another
// rank is named by the same place in this rank's own memory.
class Window {
 public:
  virtual ~Window() = default;

  virtual Exposed& memory() = 0;

  // These complete in flush(), and own their buffers until then.
  virtual void put(int rank, void* place, std::span<const std::byte> source) = 0;
  virtual void get(int rank, const void* place, std::span<std::byte> destination) = 0;
  virtual void increment(int rank, Word& word) = 0;

  // These return the word's previous value.
  virtual Word fetch_increment(int rank, Word& word) = 0;
  virtual Word compare_swap(int rank, Word& word, Word expected, Word value) = 0;

  // Orders earlier puts to `rank` before later operations on it.
  virtual void fence(int rank) = 0;
  virtual void flush() = 0;

  // Looks at a word of this rank, and makes no progress.
  virtual bool test(Word& word, Word value) = 0;
  virtual void wait(Word& word, Word value) = 0;
};

}  // namespace ucxft::apps
