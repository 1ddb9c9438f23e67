#pragma once

#include <mpi.h>

#include <cstdint>
#include <span>
#include <vector>

#include "check/pattern.h"
#include "support.h"

namespace ucxft::apps {

// The numbered messages of one tag, between this rank and every other.
class Stream {
 public:
  Stream(int tag, SizeRange sizes, Tally& tally) : tag_(tag), sizes_(sizes), tally_(tally) {}

  int tag() const { return tag_; }
  size_t largest() const { return sizes_.largest; }

  std::span<const std::byte> next_for(int peer);

  // Checks that the start of `buffer` holds the next message of the rank that `status` names.
  void accept(const MPI_Status& status, std::span<const std::byte> buffer);

 private:
  const int tag_;
  const SizeRange sizes_;
  Tally& tally_;
  std::vector<uint64_t> sent_ = std::vector<uint64_t>(world_size());
  std::vector<uint64_t> received_ = std::vector<uint64_t>(world_size());
};

// Non-blocking operations on a stream that are started together and finished together.
class Batch {
 public:
  explicit Batch(Stream& stream) : stream_(stream) {}

  void send(int peer, bool synchronous = false);
  void receive(int source);
  void finish();

 private:
  struct Slot {
    std::vector<std::byte> buffer;
    bool receiving = false;
    size_t sent_bytes = 0;
  };

  Slot& add_slot(bool receiving);

  Stream& stream_;
  std::vector<Slot> slots_;  // Kept between batches; requests_ says how many are in use.
  std::vector<MPI_Request> requests_;
};

}  // namespace ucxft::apps
