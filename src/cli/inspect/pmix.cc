// PMIx, of Open MPI and of srun --mpi=pmix. The library comes with the site's launcher, so it is
// loaded only under one, and called through the few types below, which are the same in every
// libpmix.so.2.

#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <stdexcept>

#include "exchange.h"

namespace ucxft::inspect {
namespace {

enum class Type : uint16_t { kBool = 1, kString = 3, kUint32 = 14 };
constexpr uint8_t kScopeGlobal = 3;
constexpr uint32_t kWholeJob = UINT32_MAX - 1;

struct Process {
  char job[256];
  uint32_t rank;
};

struct Value {  // NOLINT(bugprone-tagged-union-member-count): PMIx has more types
  Type type;
  union {
    bool flag;
    char* string;
    uint32_t number;
    uint64_t room_for_others[3];
  };
};

struct Directive {
  char key[512];
  uint32_t flags;
  Value value;
};

class Pmix final : public Exchange {
 public:
  // Its plug-ins need its symbols.
  Pmix() : library_(dlopen("libpmix.so.2", RTLD_NOW | RTLD_GLOBAL)) {
    if (library_ == nullptr) {
      throw std::runtime_error(std::string("this launcher needs its PMIx library: ") + dlerror() +
                               "; add its folder to LD_LIBRARY_PATH");
    }
    call("PMIx_Init", &self_, kNoDirectives, size_t{0});
    rank_ = self_.rank;
    size_ = fetch(kWholeJob, "pmix.job.size", Type::kUint32)->number;
  }

  void put(const std::string& key, const std::string& value) override {
    std::string copy = value;
    Value lent{.type = Type::kString, .string = copy.data()};
    call("PMIx_Put", kScopeGlobal, key.c_str(), &lent);
    call("PMIx_Commit");
  }

  void fence() override {
    const Directive collect{.key = "pmix.collect", .value = {.type = Type::kBool, .flag = true}};
    call("PMIx_Fence", static_cast<const Process*>(nullptr), size_t{0}, &collect, size_t{1});
  }

  std::string get(unsigned rank, const std::string& key) override {
    const std::unique_ptr<char, decltype(&free)> text(fetch(rank, key, Type::kString)->string,
                                                      free);
    return text.get();
  }

  void leave() override { call("PMIx_Finalize", kNoDirectives, size_t{0}); }

 private:
  static constexpr Directive* kNoDirectives = nullptr;

  template <typename Function>
  Function* find(const char* name) const {
    void* symbol = dlsym(library_, name);
    if (symbol == nullptr) {
      throw std::runtime_error(std::string("libpmix.so.2 has no ") + name);
    }
    return reinterpret_cast<Function*>(symbol);
  }

  template <typename... Arguments>
  void call(const char* name, Arguments... arguments) const {
    if (const int status = find<int(Arguments...)>(name)(arguments...); status != 0) {
      throw std::runtime_error(std::string(name) +
                               " failed: " + find<const char*(int)>("PMIx_Error_string")(status));
    }
  }

  std::unique_ptr<Value, decltype(&free)> fetch(uint32_t rank, const std::string& key, Type type) {
    Process owner = self_;
    owner.rank = rank;
    Value* found = nullptr;
    call("PMIx_Get", &owner, key.c_str(), kNoDirectives, size_t{0}, &found);
    std::unique_ptr<Value, decltype(&free)> value(found, free);
    if (!value || value->type != type) {
      throw std::runtime_error("PMIx returned the wrong type for " + key);
    }
    return value;
  }

  void* library_;  // never unloaded, as it has a thread
  Process self_{};
};

}  // namespace

std::unique_ptr<Exchange> join_pmix() {
  return getenv("PMIX_NAMESPACE") != nullptr ? std::make_unique<Pmix>() : nullptr;
}

}  // namespace ucxft::inspect
