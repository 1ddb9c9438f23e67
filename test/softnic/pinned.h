// Counts registered memory against RLIMIT_MEMLOCK, as the kernel does. Nothing is really locked.
#pragma once

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "softnic/posix.h"

namespace softnic {

class Pinned {
 public:
  explicit Pinned(uint64_t bytes) : bytes_(bytes) {
    rlimit limit{};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    require(total_ + bytes <= limit.rlim_cur || is_exempt(), ENOMEM);
    total_ += bytes;
  }
  Pinned(const Pinned&) = delete;
  ~Pinned() { total_ -= bytes_; }

 private:
  static bool is_exempt() {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3]{};
    syscall(SYS_capget, &header, sets);
    return (sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK)) != 0;
  }

  static inline uint64_t total_ = 0;  // under the machine's lock
  uint64_t bytes_;
};

}  // namespace softnic
