#pragma once

// What this process uses, and what happens to a worker's creation when it may use no more.

#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "traffic.h"

namespace ucxft::network {

inline unsigned open_descriptors() {
  constexpr int kMost = 2048;
  unsigned count = 0;
  for (int fd = 0; fd < kMost; ++fd) {
    count += fcntl(fd, F_GETFD) >= 0 ? 1 : 0;
  }
  return count;
}

inline size_t heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

inline size_t mapped_bytes() {
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * getpagesize();
}

// Raises a limit by `step` from `first` until a worker can be made, and returns how often it could
// not. Throws if such a try leaves a descriptor behind.
inline unsigned count_refusals(int resource, rlim_t first, rlim_t step) {
  constexpr unsigned kMostTries = 500;
  rlimit usual{};
  getrlimit(resource, &usual);
  const unsigned descriptors = open_descriptors();
  for (unsigned tries = 0; tries < kMostTries; ++tries) {
    const rlimit tight{std::min(first + tries * step, usual.rlim_max), usual.rlim_max};
    bool refused = false;
    setrlimit(resource, &tight);
    try {
      const Worker worker;
    } catch (const std::exception&) {
      refused = true;
    }
    setrlimit(resource, &usual);
    if (open_descriptors() != descriptors) {
      throw std::runtime_error("try " + std::to_string(tries) + " has leaked a descriptor");
    }
    if (!refused || tight.rlim_cur == usual.rlim_max) {
      return tries + (refused ? 1 : 0);
    }
  }
  throw std::runtime_error("no limit is high enough");
}

}  // namespace ucxft::network
