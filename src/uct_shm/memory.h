#pragma once

#include <memory>

#include "common/rail.h"
#include "uct_shm/domain.h"

namespace ucxft::shm {

// As Device::allocate and Device::attach. The results may outlive the device.
[[nodiscard]] std::unique_ptr<SharedMemory> allocate(const std::shared_ptr<const Domain>& domain,
                                                     void* fixed, size_t length);
[[nodiscard]] std::unique_ptr<SharedMemory> attach(const Domain& domain, Bytes key,
                                                   uint64_t address, size_t length);

}  // namespace ucxft::shm
