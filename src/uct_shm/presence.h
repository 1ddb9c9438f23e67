#pragma once

#include <cstdint>

#include "ucxft/detail/file_descriptor.h"

namespace ucxft::shm {

// Shows the host that a rail exists, by holding an abstract socket name that the kernel frees with
// it. UCT's own check sees neither a zombie nor a rail that was closed in a live process, whose
// posix address may by then name some other file.
class Presence {
 public:
  // Throws Error.
  Presence();

  [[nodiscard]] uint64_t id() const { return id_; }

  // One system call, which wakes nobody.
  [[nodiscard]] bool is_gone(uint64_t id) const;

 private:
  uint64_t id_;
  FileDescriptor socket_;
};

}  // namespace ucxft::shm
