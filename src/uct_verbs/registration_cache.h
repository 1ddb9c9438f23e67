#pragma once

#include <memory>

#include "common/lane.h"
#include "uct_verbs/card.h"

struct ucs_rcache;

namespace ucxft::verbs {

// Registers user memory through UCS's cache, whose memory hooks drop a registration when its
// memory is unmapped. Where the hooks cannot be installed it registers each time. Any thread may
// use it, and it outlives its registrations.
class RegistrationCache {
 public:
  explicit RegistrationCache(const Card& card);
  RegistrationCache(const RegistrationCache&) = delete;
  RegistrationCache& operator=(const RegistrationCache&) = delete;
  ~RegistrationCache();

  // As Device::register_memory.
  [[nodiscard]] std::unique_ptr<Registration> get(Bytes memory, bool writable);

 private:
  ibv_pd* domain_;
  ucs_rcache* cache_ = nullptr;
};

// As Device::register_region.
[[nodiscard]] std::unique_ptr<Registration> register_region(const Card& card, Bytes memory,
                                                            bool writable);

}  // namespace ucxft::verbs
