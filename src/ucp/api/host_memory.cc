#include "ucp/api/host_memory.h"

#include <sys/uio.h>
#include <unistd.h>

#include "common/error.h"

namespace ucxft::api {
namespace {

bool cpu_would_fault(const void* data) {
  char byte = 0;
  const iovec to{&byte, 1};
  const iovec from{const_cast<void*>(data), 1};
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) < 0 && errno == EFAULT;
}

}  // namespace

// The first look-up sets the cache up.
void watch_device_allocations() {
  ucs_memory_info_t info{};
  ucs_memtype_cache_lookup(&info, sizeof(info), &info);
}

void refuse_device_memory() {
  throw Error(UCS_ERR_UNSUPPORTED, "device memory is not supported, only host memory");
}

void look_up_memory(const void* data, size_t size) {
  ucs_memory_info_t info{};
  if (size == 0 || ucs_memtype_cache_lookup(data, size, &info) != UCS_OK) {
    return;
  }
  require_host(info.type);
  // UCS only suspects it, as it does all addresses that were reserved before it began to watch.
  if (cpu_would_fault(data)) {
    refuse_device_memory();
  }
  ucs_memtype_cache_remove(data, size);
}

}  // namespace ucxft::api
