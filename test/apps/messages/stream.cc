#include "stream.h"

#include <algorithm>

namespace ucxft::apps {

std::span<const std::byte> Stream::next_for(int peer) {
  return content_of({tag_, world_rank(), peer, sent_[peer]++}, sizes_);
}

void Stream::accept(const MPI_Status& status, std::span<const std::byte> buffer) {
  const int source = status.MPI_SOURCE;
  int bytes = 0;
  MPI_Get_count(&status, MPI_BYTE, &bytes);
  if (status.MPI_TAG != tag_ || source < 0 || source >= world_size() || bytes < 0 ||
      static_cast<size_t>(bytes) > buffer.size()) {
    fail("a receive for tag " + std::to_string(tag_) + " reports tag " +
         std::to_string(status.MPI_TAG) + ", source " + std::to_string(source) + " and " +
         std::to_string(bytes) + " bytes");
  }
  verify({tag_, source, world_rank(), received_[source]++}, sizes_, buffer.first(bytes));
  ++tally_.messages;
  tally_.bytes += bytes;
}

Batch::Slot& Batch::add_slot(bool receiving) {
  if (requests_.size() == slots_.size()) {
    slots_.push_back({std::vector<std::byte>(stream_.largest())});
  }
  Slot& slot = slots_[requests_.size()];
  slot.receiving = receiving;
  requests_.push_back(MPI_REQUEST_NULL);
  return slot;
}

void Batch::send(int peer, bool synchronous) {
  const auto content = stream_.next_for(peer);
  Slot& slot = add_slot(/*receiving=*/false);
  slot.sent_bytes = content.size();
  std::ranges::copy(content, slot.buffer.begin());
  const auto start = synchronous ? MPI_Issend : MPI_Isend;
  start(slot.buffer.data(), content.size(), MPI_BYTE, peer, stream_.tag(), MPI_COMM_WORLD,
        &requests_.back());
}

void Batch::receive(int source) {
  Slot& slot = add_slot(/*receiving=*/true);
  MPI_Irecv(slot.buffer.data(), slot.buffer.size(), MPI_BYTE, source, stream_.tag(), MPI_COMM_WORLD,
            &requests_.back());
}

// In posting order, which is the order that MPI matches in.
void Batch::finish() {
  for (size_t i = 0; i < requests_.size(); ++i) {
    MPI_Status status;
    MPI_Wait(&requests_[i], &status);
    Slot& slot = slots_[i];
    if (slot.receiving) {
      stream_.accept(status, slot.buffer);
    } else {
      // Exposes a replay that reads the buffer of a send which was reported complete.
      std::fill_n(slot.buffer.begin(), slot.sent_bytes, std::byte{0xdd});
    }
  }
  requests_.clear();
}

}  // namespace ucxft::apps
