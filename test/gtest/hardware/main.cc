// Runs every test once for each rail. docs/hardware.md is its manual.

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "gtest/hardware/cards.h"
#include "gtest/hardware/workers_on_cards.h"
#include "uct_verbs/pinned_buffers.h"
#include "uct_verbs/plain/device.h"

namespace ucxft::test {
namespace {

constexpr int kSkipped = 77;  // as Automake and our CTest understand it
constexpr const char* kShortForm = "Purge.*:Token.*:Lanes.*:Failover.Mixed*";

class RailChanger final : public testing::EmptyTestEventListener {
  void OnTestIterationStart(const testing::UnitTest& /*all*/, int /*iteration*/) override {
    const cards::Rail& rail = cards::rails().front();
    std::cout << "From " << rail.here << " to " << rail.there << ", with "
              << (cards::are_mlx5() ? "rc_mlx5 and rc_verbs"
                                    : "rc_verbs alone: not all cards are mlx5")
              << '\n';
  }
  void OnTestIterationEnd(const testing::UnitTest& /*all*/, int /*iteration*/) override {
    cards::turn_to_next_rail();
  }
};

// Otherwise most tests would fail, each for its own reason.
void need_lockable_memory() {
  constexpr rlim_t kMebibytes = 256;
  const verbs::Port port = cards::open_port(cards::rails().front().here);
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_MEMLOCK, &limit);
  if (limit.rlim_cur < kMebibytes << 20) {
    try {
      const verbs::PinnedBuffers trial(port.card(), kMebibytes, 1 << 20);
    } catch (const Error&) {
      throw std::runtime_error("the tests pin up to 256 MiB, and ulimit -l allows " +
                               std::to_string(limit.rlim_cur >> 10) + " KiB");
    }
  }
}

// Otherwise each test would wait for its own time limit.
void need_path(const cards::Rail& rail) {
  constexpr std::chrono::seconds kPatience(5);
  Settings settings = cards::settings();
  settings.failover_mode = FailoverMode::kAuto;  // `token` would refuse rc_verbs
  WorkersOnCards workers;
  workers.open(rail, verbs::plain::open_device, settings);
  if (!workers.delivers_control("ping", kPatience)) {
    throw std::runtime_error("no packet passes from " + rail.here + " to " + rail.there +
                             ". Do the two ports share a network?");
  }
}

int run(int argc, char** argv) {
  const char* list = std::getenv("UCXFT_TEST_DEVICES");
  cards::choose(list != nullptr ? list : "");
  if (cards::rails().empty()) {
    std::cout
        << "Skipped: this host has no active InfiniBand or RoCE port that this user may open.\n";
    return kSkipped;
  }
  need_lockable_memory();
  testing::InitGoogleTest(&argc, argv);
  if (argc == 2 && argv[1] == std::string_view("--short")) {
    GTEST_FLAG_SET(filter, kShortForm);
  } else if (argc > 1) {
    throw std::invalid_argument("the suite takes --short and GoogleTest's options");
  }
  std::ranges::for_each(cards::rails(), need_path);
  GTEST_FLAG_SET(repeat, GTEST_FLAG_GET(repeat) * static_cast<int>(cards::rails().size()));
  testing::UnitTest::GetInstance()->listeners().Append(new RailChanger);
  const int status = RUN_ALL_TESTS();
  std::cout << (status == 0 ? "Every rail passed.\n" : "A test FAILED; see above.\n");
  return status;
}

}  // namespace
}  // namespace ucxft::test

int main(int argc, char** argv) {
  try {
    return ucxft::test::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "ucxft: " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
