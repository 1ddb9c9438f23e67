// With libFuzzer, UCXFT_FUZZ_TARGET names the target. Without it, every target gets seeded input.

#include <ucs/debug/log_def.h>

#include <array>
#include <new>
#include <random>
#include <string_view>
#include <vector>

#include "fuzz/fuzz.h"

// A length from the wire must lead to bad_alloc, as it does outside the sanitizers.
void* operator new(size_t size) {
  void* block = size <= size_t{64} << 20 ? malloc(size) : nullptr;
  return block != nullptr ? block : throw std::bad_alloc();
}
void operator delete(void* block) noexcept { free(block); }
void operator delete(void* block, size_t /*size*/) noexcept { free(block); }

// The standard library gets temporary buffers this way, and frees them as above.
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept { return malloc(size); }

namespace {

using namespace ucxft::fuzz;

struct Target {
  std::string_view name;
  void (*run)(Input& input);
};

constexpr std::array<Target, 7> kTargets{{{"frames", frames},
                                          {"control_messages", control_messages},
                                          {"remote_keys", remote_keys},
                                          {"addresses", addresses},
                                          {"tcp_records", tcp_records},
                                          {"tokens", tokens},
                                          {"wqes", wqes}}};

// Lines are still formatted, since their arguments come from the wire too.
void silence_log() {
  ucs_log_push_handler([](const char*, unsigned, const char*, ucs_log_level_t,
                          const ucs_log_component_config_t*, const char* format, va_list values) {
    vsnprintf(nullptr, 0, format, values);
    return UCS_LOG_FUNC_RC_STOP;
  });
}

}  // namespace

#ifdef UCXFT_LIBFUZZER

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const Target& target = []() -> const Target& {
    silence_log();
    const char* name = getenv("UCXFT_FUZZ_TARGET");
    const auto* found = std::ranges::find(kTargets, name != nullptr ? name : "", &Target::name);
    if (found == kTargets.end()) {
      for (const Target& each : kTargets) {
        printf("%s\n", each.name.data());
      }
      fflush(stdout);
      _Exit(name == nullptr ? 0 : 2);  // libFuzzer takes exit() for a crash.
    }
    return *found;
  }();
  Input input(std::as_bytes(std::span(data, size)));
  target.run(input);
  return 0;
}

#else

int main() {
  constexpr unsigned kSeeds = 500;
  silence_log();
  for (const Target& target : kTargets) {
    printf("%s: %u inputs\n", std::string(target.name).c_str(), kSeeds);
    fflush(stdout);
    for (unsigned seed = 0; seed < kSeeds; ++seed) {
      std::mt19937 random(seed);
      std::vector<uint32_t> words(random() % 128);
      std::ranges::generate(words, random);
      Input input(std::as_bytes(std::span(words)));
      target.run(input);
    }
  }
}

#endif
