#pragma once

// Barriers between this CPU and a card.

#include <atomic>

namespace ucxft::mlx5 {

#if defined(__x86_64__)
inline void order_reads() { asm volatile("" ::: "memory"); }
inline void order_before_writes() { asm volatile("" ::: "memory"); }
inline void order_register_writes() { asm volatile("sfence" ::: "memory"); }
#elif defined(__aarch64__)
inline void order_reads() { asm volatile("dmb oshld" ::: "memory"); }
inline void order_before_writes() { asm volatile("dmb osh" ::: "memory"); }
inline void order_register_writes() { asm volatile("dsb st" ::: "memory"); }
#else
inline void order_reads() { std::atomic_thread_fence(std::memory_order_seq_cst); }
inline void order_before_writes() { std::atomic_thread_fence(std::memory_order_seq_cst); }
inline void order_register_writes() { std::atomic_thread_fence(std::memory_order_seq_cst); }
#endif

}  // namespace ucxft::mlx5
