// The descriptor behind a completion channel or a context's asynchronous events.
#pragma once

#include <cstdint>
#include <unordered_map>

#include "softnic/posix.h"

namespace softnic {

class EventPipe {
 public:
  // Both kinds of record start with the user's handle of the object; `record_size` tells them
  // apart.
  explicit EventPipe(size_t record_size);

  // A read end for the application, which closes it.
  [[nodiscard]] int open_reader() const;

  void raise(uint64_t object, uint32_t type = 0);

  // Withdraws a dying object's unread events, as the kernel does, and returns how many were read:
  // libibverbs waits for that many acknowledgements.
  uint32_t forget(uint64_t object);

 private:
  size_t record_size_;
  Descriptor reader_;
  Descriptor writer_;
  std::unordered_map<uint64_t, uint32_t> raised_;
};

}  // namespace softnic
