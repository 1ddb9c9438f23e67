// As it loads, UCS patches eight functions of libc, and spins for 50 ms on each in case another
// thread is inside. A process that has no other thread can save that time.

#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>
#include <ucm/api/ucm.h>

#include "preload/library.h"

namespace {

using namespace ucxft::preload;

[[maybe_unused]] bool is_only_thread() {
  struct stat tasks{};
  return stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 3;  // ".", ".." and one more
}

// The job's UCM may be of any version, as nothing has been refused yet.
[[maybe_unused]] bool has_our_layout() {
  Dl_info object{};
  void* symbol = nullptr;
  return dladdr1(hidden_symbol("ucm_global_opts"), &object, &symbol, RTLD_DL_SYMENT) != 0 &&
         symbol != nullptr && static_cast<ElfW(Sym)*>(symbol)->st_size == sizeof(ucm_global_opts);
}

// A template, since older versions of UCX do not wait.
void patch_in_haste(const auto& wanted, auto set_options) {
  if constexpr (requires { wanted.bistro_grace_duration; }) {
    if (is_only_thread() && has_our_layout()) {
      auto hasty = wanted;
      hasty.bistro_grace_duration = 0;
      set_options(&hasty);
    }
  }
}

}  // namespace

// UCS hands UCM its settings here, and UCM patches libc at the first call. The second leaves the
// wait in force for a GPU runtime, which is patched later, when there may be threads.
void ucm_set_global_opts(const ucm_global_config_t* ucm_opts) {
  const auto set_options =
      reinterpret_cast<decltype(&ucm_set_global_opts)>(hidden_function(__func__));
  patch_in_haste(*ucm_opts, set_options);
  set_options(ucm_opts);
}
