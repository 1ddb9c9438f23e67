#pragma once

// Half of a long get, left for the peer to write while we read the other. Whoever comes to it first
// does it, so a peer that is busy elsewhere delays nothing.

#include <sys/types.h>
#include <sys/uio.h>

#include <atomic>
#include <cstdint>

#include "common/bytes.h"

namespace ucxft::shm {

struct Errand {
  uint64_t number;
  uint64_t process;  // that asks
  uint64_t from;     // in the helper
  uint64_t length;
};

// In shared memory: who has the one errand that may be out.
class ErrandState {
 public:
  enum Stage : uint64_t { kOurs, kOpen, kTaken, kDone };

  // For the end that asks. False while the helper still has an earlier one.
  [[nodiscard]] bool open(const Errand& errand, MutableBytes to);

  // Takes it back if it is still open.
  [[nodiscard]] Stage close(const Errand& errand);

  // Takes back one that is taken, unless the helper may be in the middle of its write.
  [[nodiscard]] bool revoke();

  // For the helper.
  [[nodiscard]] bool take(const Errand& errand);
  void run(const Errand& errand);

 private:
  static uint64_t word(const Errand& errand, Stage stage) { return errand.number << 2 | stage; }

  std::atomic<uint64_t> word_;
  std::atomic<pid_t> helper_;  // a thread

  // The helper's kernel reads this as the write begins, so emptying it forestalls the write.
  iovec to_;
};

}  // namespace ucxft::shm
