#include "preload/library.h"

#include <atomic>

#include "ucp/protection/ucx_version.h"

namespace ucxft::preload {
namespace {

std::atomic<void*> library = nullptr;

Dl_info object_of(const void* address) {
  Dl_info object{};
  dladdr(address, &object);
  return object;
}

[[noreturn]] void give_up(const char* cause, const char* detail) {
  char host[HOST_NAME_MAX + 1] = "";
  gethostname(host, HOST_NAME_MAX);
  char why[2 * PATH_MAX];
  std::snprintf(why, sizeof(why), "cannot run on %s: %s: %s", host, cause, detail);
  protection::end_job(why, true);
}

// Threads may race here: dlopen gives them all one handle.
void* load_library() {
  protection::refuse_foreign_ucx();
  const char* self = object_of(&library).dli_fname;
  const char* slash = std::strrchr(self, '/');
  const int folder = slash != nullptr ? static_cast<int>(slash + 1 - self) : 0;
  char path[PATH_MAX];
  std::snprintf(path, sizeof(path), "%.*s%s", folder, self, UCXFT_LIBRARY);
  void* handle = dlopen(path, RTLD_NOW);
  if (handle == nullptr) {
    give_up("the library cannot be loaded", dlerror());
  }
  return handle;
}

// Null past the last one.
const char* loaded_object(int index) {
  struct Search {
    int to_skip;
    const char* name;
  } search{index, nullptr};
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t /*size*/, void* data) {
        auto& search = *static_cast<Search*>(data);
        search.name = search.to_skip-- == 0 ? object->dlpi_name : nullptr;
        return search.name != nullptr ? 1 : 0;
      },
      &search);
  return search.name;
}

}  // namespace

void* load_function(const char* name) {
  if (library == nullptr) {
    library = load_library();
  }
  void* function = dlsym(library, name);
  if (function == nullptr) {
    give_up("the library and its preload are of different builds", dlerror());
  }
  return function;
}

// A bare preload of the library may stand before us.
void* loaded_function(const char* name) {
  return dlsym(library != nullptr ? library.load() : RTLD_DEFAULT, name);
}

void* hidden_symbol(const char* name) {
  if (void* symbol = dlsym(RTLD_NEXT, name)) {
    return symbol;
  }
  // RTLD_NEXT does not see what was opened privately, as Python opens its modules.
  for (int index = 0; const char* path = loaded_object(index); ++index) {
    if (void* object = dlopen(path, RTLD_LAZY | RTLD_NOLOAD)) {
      void* symbol = dlsym(object, name);
      dlclose(object);
      if (symbol != nullptr && object_of(symbol).dli_fbase != object_of(&library).dli_fbase) {
        return symbol;
      }
    }
  }
  return nullptr;
}

void* hidden_function(const char* name) {
  void* function = hidden_symbol(name);
  if (function == nullptr) {
    give_up("the program calls a function that no library has", name);
  }
  return function;
}

}  // namespace ucxft::preload
