#pragma once

// Atomics never run on a card. CPU instructions execute all of them, at the target or on mapped
// memory, so every endpoint is coherent with every other and with the target's own code.

#include <ucp/api/ucp.h>

#include <atomic>
#include <cstring>

#include "ucp/wire.h"

namespace ucxft::rma {

inline bool is_valid(const Atomic& atomic, uint64_t address) {
  return atomic.operation < UCP_ATOMIC_OP_LAST && (atomic.size == 4 || atomic.size == 8) &&
         address % atomic.size == 0;
}

template <typename Word>
void execute_as(const Atomic& atomic, std::byte* target, std::byte* result) {
  const std::atomic_ref word(*reinterpret_cast<Word*>(target));
  const auto value = static_cast<Word>(atomic.value);
  Word old = value;
  switch (atomic.operation) {
    case UCP_ATOMIC_OP_ADD:
      old = word.fetch_add(value);
      break;
    case UCP_ATOMIC_OP_AND:
      old = word.fetch_and(value);
      break;
    case UCP_ATOMIC_OP_OR:
      old = word.fetch_or(value);
      break;
    case UCP_ATOMIC_OP_XOR:
      old = word.fetch_xor(value);
      break;
    case UCP_ATOMIC_OP_SWAP:
      old = word.exchange(value);
      break;
    default:
      word.compare_exchange_strong(old, static_cast<Word>(atomic.swap));
  }
  if (result != nullptr) {
    std::memcpy(result, &old, sizeof(old));
  }
}

// Stores the word's old value at `result`, unless that is null.
inline void execute(const Atomic& atomic, std::byte* target, std::byte* result) {
  atomic.size == 4 ? execute_as<uint32_t>(atomic, target, result)
                   : execute_as<uint64_t>(atomic, target, result);
}

}  // namespace ucxft::rma
