// The two ways in which software tells the card about work: records in its own memory, and
// registers in the card's user access region (UAR).
#pragma once

#include <endian.h>

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <map>

namespace softnic {

inline uint32_t read_record(uint64_t address, int word) {
  return be32toh(__atomic_load_n(reinterpret_cast<uint32_t*>(address) + word, __ATOMIC_ACQUIRE));
}

// Queue pairs share registers and a write replaces the one before, so the card learns only that a
// register was rung; it then reads the records of all queue pairs on it.
class DoorbellPages {
 public:
  static constexpr uint32_t kSharedRegisters = 16;
  static constexpr uint32_t kPrivateRegisters = 128;  // for thread domains
  static constexpr uint32_t kRegisterSize = 512;
  static constexpr uint32_t kLogPageSize = 12;
  static constexpr uint32_t kPerPage = 2;
  // Registers are numbered with the shared ones first. libmlx5 may map a page more than it is told.
  using Rung = std::bitset<kSharedRegisters + kPrivateRegisters + kPerPage>;

  // Sizes the device node, a memory file, so that libmlx5 can map the pages from it.
  explicit DoorbellPages(int node);
  DoorbellPages(const DoorbellPages&) = delete;
  ~DoorbellPages();

  // The driver chooses a shared register, and libmlx5 a private one.
  uint32_t use_shared();
  uint32_t use_private(uint32_t index);
  static uint32_t index_for_libmlx5(uint32_t shared_register);

  Rung take_rung();

 private:
  void watch(uint32_t number, uint32_t index, size_t region);

  std::byte* pages_;
  uint32_t shared_uses_ = 0;
  std::map<uint64_t*, uint32_t> watched_;  // the word that a ring writes, and its register
};

}  // namespace softnic
