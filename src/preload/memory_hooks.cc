// As it loads, UCS patches eight functions of libc, and spins for 50 ms on each in case another
// thread is inside. A process that has no other thread can save that time.

#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>
#include <ucm/api/ucm.h>

#include "preload/library.h"

namespace {

bool is_only_thread() {
  struct stat tasks{};
  return stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 3;  // ".", ".." and one more
}

// The job's UCM may be of any version, as nothing has been refused yet.
bool has_our_layout(const void* options) {
  Dl_info object{};
  const ElfW(Sym)* symbol = nullptr;
  return dladdr1(options, &object, reinterpret_cast<void**>(const_cast<ElfW(Sym)**>(&symbol)),
                 RTLD_DL_SYMENT) != 0 &&
         symbol != nullptr && symbol->st_size == sizeof(ucm_global_config_t);
}

// A template, since older versions of UCX do not wait.
template <typename Options>
void apply(const Options* wanted, void (*set_options)(const Options*)) {
  if constexpr (requires { wanted->bistro_grace_duration; }) {
    auto* in_force = static_cast<Options*>(ucxft::preload::hidden_symbol("ucm_global_opts"));
    if (is_only_thread() && has_our_layout(in_force)) {
      Options hasty = *wanted;
      hasty.bistro_grace_duration = 0;
      set_options(&hasty);
      // A GPU runtime is patched later, when there may be threads.
      in_force->bistro_grace_duration = wanted->bistro_grace_duration;
      return;
    }
  }
  set_options(wanted);
}

}  // namespace

// UCS hands UCM its settings here, and UCM then patches libc.
void ucm_set_global_opts(const ucm_global_config_t* ucm_opts) {
  apply(ucm_opts, reinterpret_cast<decltype(&ucm_set_global_opts)>(
                      ucxft::preload::hidden_function(__func__)));
}
