#pragma once

// A queue in shared memory from one writer to one reader. Unlike the FIFO, which all neighbours
// share, it needs no atomic instruction, and a short message crosses in a single cache line.

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <memory>
#include <utility>

#include "common/rail.h"
#include "uct_shm/errand.h"
#include "uct_shm/message.h"

namespace ucxft::shm {

// What both ends see. A record starts on a cache line with a word that describes it.
// That word is written last, and is 0 until then, so the reader needs no other sign.
struct RingMemory {
  static constexpr size_t kLine = 64;
  static constexpr size_t kApart = 2 * kLine;  // CPUs fetch lines in pairs
  static constexpr size_t kCapacity = size_t{256} << 10;

  using Word = uint64_t;
  static constexpr Word kWrap = UINT64_MAX;  // the next record is at the start

  struct Record {
    uint32_t length;  // of the message
    uint16_t room;    // from this record's start to the next's
    uint8_t offset;   // of the message
    MessageKind kind;
  };

  [[nodiscard]] std::byte* at(uint64_t position) { return &records[position % kCapacity]; }
  [[nodiscard]] std::atomic_ref<Word> word_at(uint64_t position) {
    return std::atomic_ref(*reinterpret_cast<Word*>(at(position)));
  }

  alignas(kApart) uint64_t tag;  // of the reader's lane
  std::atomic<bool> reader_sleeps;
  alignas(kApart) std::atomic<uint64_t> freed;  // the reader has finished with all before it
  alignas(kApart) ErrandState errand_state;
  alignas(kApart) std::array<std::byte, kCapacity> records;
};

class RingWriter {
 public:
  explicit RingWriter(std::unique_ptr<SharedMemory> mapping)
      : ring_(*reinterpret_cast<RingMemory*>(mapping->memory.data())),
        mapping_(std::move(mapping)) {}

  [[nodiscard]] uint64_t tag() const { return ring_.tag; }
  [[nodiscard]] ErrandState& errand_state() { return ring_.errand_state; }

  // False if there is no room.
  [[nodiscard, gnu::always_inline]] bool write(MessageKind kind, Bytes header, Bytes payload) {
    const size_t length = header.size() + payload.size();
    if (length > RingMemory::kLine - sizeof(RingMemory::Word)) {
      return write_long(kind, header, payload);
    }
    if (!has_room(RingMemory::kLine)) [[unlikely]] {
      return false;
    }
    copy_bytes(copy_bytes(ring_.at(tail_) + sizeof(RingMemory::Word), header), payload);
    publish({static_cast<uint32_t>(length), RingMemory::kLine, sizeof(RingMemory::Word), kind});
    return true;
  }

  // For several long messages, roughly. It asks for no more than the reader is sure to free.
  [[nodiscard]] bool has_room_for(size_t bytes) const {
    const size_t wanted = std::min(bytes + bytes / 8 + kMaxFrame, RingMemory::kCapacity * 3 / 4);
    return tail_ + wanted <= ring_.freed.load(std::memory_order_relaxed) + RingMemory::kCapacity;
  }

  // Without a fence after the last write, this can miss a reader that is just falling asleep.
  [[nodiscard]] bool reader_sleeps() const {
    return ring_.reader_sleeps.load(std::memory_order_relaxed);
  }

  // Whoever gets true has to wake the reader.
  [[nodiscard]] bool claim_wakeup() { return ring_.reader_sleeps.exchange(false); }

 private:
  [[nodiscard]] bool has_room(size_t room) {
    return tail_ + room <= unchecked_until_ || make_room(room);
  }
  bool make_room(size_t room);
  bool write_long(MessageKind kind, Bytes header, Bytes payload);

  // The word that follows the record is 0 already.
  void publish(RingMemory::Record record) {
    const uint64_t start = std::exchange(tail_, tail_ + record.room);
    ring_.word_at(start).store(std::bit_cast<RingMemory::Word>(record), std::memory_order_release);
    // For the next record, if it is short, so that it waits for one cache line and not for two.
    ring_.word_at(tail_ + RingMemory::kLine).store(0, std::memory_order_relaxed);
  }

  RingMemory& ring_;
  uint64_t tail_ = 0;
  uint64_t unchecked_until_ = 0;  // up to here, records meet neither the reader nor the ring's end
  std::unique_ptr<SharedMemory> mapping_;
};

class RingReader {
 public:
  // `allocation` is zeroed.
  RingReader(std::unique_ptr<SharedMemory> allocation, uint64_t tag)
      : ring_(*reinterpret_cast<RingMemory*>(allocation->memory.data())),
        allocation_(std::move(allocation)) {
    ring_.tag = tag;
  }

  [[nodiscard]] const SharedMemory& allocation() const { return *allocation_; }
  [[nodiscard]] ErrandState& errand_state() { return ring_.errand_state; }
  [[nodiscard]] bool empty() const {
    return ring_.word_at(head_).load(std::memory_order_acquire) == 0;
  }

  // Shows `visit` the oldest message, if any, and frees it. Returns the room that it took. One that
  // is malformed has the kind kMalformed, and stays.
  template <typename Visit>
  [[gnu::always_inline]] size_t read(Visit visit) {
    RingMemory::Word word = ring_.word_at(head_).load(std::memory_order_acquire);
    if (word == RingMemory::kWrap) [[unlikely]] {
      head_ += RingMemory::kCapacity - head_ % RingMemory::kCapacity;
      word = ring_.word_at(head_).load(std::memory_order_acquire);
    }
    if (word == 0) {
      return 0;
    }
    const auto record = std::bit_cast<RingMemory::Record>(word);
    if (size_t{record.offset} + record.length > record.room ||
        record.room % RingMemory::kLine != 0 ||
        head_ % RingMemory::kCapacity + record.room > RingMemory::kCapacity) [[unlikely]] {
      visit(kMalformed, Bytes());
      return 0;
    }
    visit(record.kind, Bytes(ring_.at(head_) + record.offset, record.length));
    head_ += record.room;
    if (head_ - freed_ >= kFreeEvery) [[unlikely]] {
      ring_.freed.store(freed_ = head_, std::memory_order_release);
    }
    return record.room;
  }

  // Asks the writer for a wake-up. False if a message is there already.
  [[nodiscard]] bool arm() {
    ring_.reader_sleeps.store(true);
    std::atomic_thread_fence(std::memory_order_seq_cst);
    return empty();
  }

 private:
  static constexpr size_t kFreeEvery = RingMemory::kCapacity / 8;

  RingMemory& ring_;
  uint64_t head_ = 0;
  uint64_t freed_ = 0;
  std::unique_ptr<SharedMemory> allocation_;
};

}  // namespace ucxft::shm
