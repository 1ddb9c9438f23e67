#include <unistd.h>

#include <charconv>
#include <cinttypes>
#include <csignal>
#include <ctime>
#include <string_view>

#include "sim/death.h"
#include "sim/scale.h"
#include "sim/scenario.h"

namespace ucxft::sim {
namespace {

constexpr const char* kUsage = R"(Usage: ucxft_sim COMMAND

  seeds FIRST LAST [--coverage]  run these seeds; --coverage fails if a rare branch is not reached
  failovers COUNT [FIRST]        run seeds from FIRST on, until there were so many failovers
  trace SEED                     run one seed, and print every call, fault and log line
  scale PEERS FAILOVERS          check costs with so many peers, and memory over so many failovers
  death                          check that no wait outlasts a peer that dies while all is quiet
)";

// Every so many seeds, one is run again and must do the same.
constexpr uint64_t kReplayEvery = 50;

uint64_t run_once(uint64_t seed) {
  World run(seed);
  Scenario scenario(false);
  scenario.run_episodes(dice().between(10, 150));
  scenario.settle();
  scenario.finish();
  return run.hash();
}

void run_seed(uint64_t seed) {
  const size_t heap_before = Heap::in_use;
  const uint64_t hash = run_once(seed);
  if (World::tracing || (Heap::in_use == heap_before && seed % kReplayEvery != 1)) {
    return;
  }
  // What a first run sets up for good is no leak. The copy also moves every later allocation.
  std::vector<uint64_t> counts;
  std::ranges::transform(Mark::all(), std::back_inserter(counts), &Mark::count);
  const size_t heap_between = Heap::in_use;
  const bool same = run_once(seed) == hash;
  const size_t leaked = Heap::in_use - heap_between;
  for (size_t i = 0; i < counts.size(); ++i) {
    Mark::all()[i]->count = counts[i];
  }
  const World for_the_report(seed);
  SIM_CHECK(same, "the seed does not replay");
  SIM_CHECK(leaked == 0, "%zu bytes leak", leaked);
}

int report(uint64_t first, uint64_t last, bool coverage) {
  int status = 0;
  for (const Mark* mark : Mark::all()) {
    const bool missed = coverage && mark->count == 0;
    printf("%12" PRIu64 "  %s%s\n", mark->count, mark->name, missed ? "  NOT REACHED" : "");
    status = missed ? 1 : status;
  }
  printf("seeds %" PRIu64 " to %" PRIu64 " passed in %.1f s of CPU time\n", first, last,
         static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  return status;
}

int run(std::string_view command, const std::vector<uint64_t>& numbers, bool coverage) {
  if (command == "seeds" && numbers.size() == 2 && numbers[0] <= numbers[1]) {
    for (uint64_t seed = numbers[0]; seed <= numbers[1]; ++seed) {
      run_seed(seed);
    }
    return report(numbers[0], numbers[1], coverage);
  }
  if (command == "failovers" && (numbers.size() == 1 || numbers.size() == 2)) {
    const uint64_t first = numbers.size() == 2 ? numbers[1] : 1;
    uint64_t seed = first;
    for (run_seed(seed); failovers.count < numbers[0];) {
      run_seed(++seed);
    }
    return report(first, seed, coverage);
  }
  if (command == "trace" && numbers.size() == 1) {
    World::tracing = true;
    run_seed(numbers[0]);
    return 0;
  }
  if (command == "scale" && numbers.size() == 2 && numbers[0] >= 64) {
    check_unused_endpoints();
    check_floods();
    check_fan_out(numbers[0]);
    check_flat_memory(numbers[1]);
    return 0;
  }
  if (command == "death" && numbers.empty()) {
    check_unannounced_deaths();
    return 0;
  }
  fputs(kUsage, stderr);
  return 2;
}

}  // namespace
}  // namespace ucxft::sim

int main(int argc, char** argv) {
  using namespace ucxft::sim;
  for (const int fatal : {SIGSEGV, SIGBUS, SIGABRT, SIGFPE}) {
    // NOLINTNEXTLINE(bugprone-signal-handler): the seed is worth the risk, and it exits anyway.
    signal(fatal, [](int number) { fail("it crashes with signal %d", number); });
  }
  std::vector<uint64_t> numbers;
  bool coverage = false;
  for (int i = 2; i < argc; ++i) {
    const std::string_view word = argv[i];
    if (word == "--coverage") {
      coverage = true;
    } else if (std::from_chars(word.begin(), word.end(), numbers.emplace_back()).ptr !=
               word.end()) {
      return run("", {}, false);
    }
  }
  return run(argc > 1 ? argv[1] : "", numbers, coverage);
}
