// The two ways in which software tells the card about work: records in its own memory, and
// registers in the card's user access region (UAR).
#pragma once

#include <endian.h>

#include <bitset>
#include <cstddef>
#include <cstdint>

namespace softnic {

inline uint32_t read_record(uint64_t address, int word) {
  return be32toh(__atomic_load_n(reinterpret_cast<uint32_t*>(address) + word, __ATOMIC_ACQUIRE));
}

// Queue pairs share registers and a write replaces the one before, so the card learns only that a
// register was rung; it then reads the records of all queue pairs on it.
class DoorbellPages {
 public:
  static constexpr uint32_t kRegisters = 16;
  static constexpr uint32_t kRegisterSize = 512;
  static constexpr uint32_t kLogPageSize = 12;
  using Rung = std::bitset<kRegisters>;

  // Sizes the device node, a memory file, so that libmlx5 can map the pages from it.
  explicit DoorbellPages(int node);
  DoorbellPages(const DoorbellPages&) = delete;
  ~DoorbellPages();

  // Register 0 is never given out: libmlx5 takes it to have no BlueFlame buffer.
  uint32_t assign_register() { return 1 + assigned_++ % (kRegisters - 1); }
  static uint32_t index_for_libmlx5(uint32_t doorbell_register);

  Rung take_rung();

 private:
  std::byte* pages_;
  uint32_t assigned_ = 0;
};

}  // namespace softnic
