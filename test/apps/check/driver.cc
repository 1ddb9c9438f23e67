#include "driver.h"

#include <mpi.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <string>
#include <thread>

#include "support.h"

namespace ucxft::apps {
namespace {

struct Options {
  double seconds = 5;
  double report_seconds = 1;
  std::string stop_file;
  std::string finalize_file;
  bool busy_targets = false;
};

// Rank 0's report. Each step ends in an allreduce, so its pauses are those of the whole job.
class Progress {
 public:
  explicit Progress(double interval) : interval_(interval) {}

  double elapsed() const { return last_step_ - start_; }

  void step_done(const Tally& tally) {
    const double now = MPI_Wtime();
    if (steps_++ > 0) {  // The first step also connects.
      recent_pause_ = std::max(recent_pause_, now - last_step_);
      longest_pause_ = std::max(longest_pause_, recent_pause_);
    }
    last_step_ = now;
    if (now - last_report_ >= interval_) {
      print("progress", tally, recent_pause_);
      last_report_ = now;
      recent_pause_ = 0;
    }
  }

  void print_verdict(const Tally& tally) const { print("PASSED", tally, longest_pause_); }

 private:
  void print(const char* word, const Tally& tally, double pause) const {
    if (is_reporter_) {
      std::printf("%s time=%.2fs steps=%" PRIu64 " messages=%" PRIu64 " bytes=%" PRIu64
                  " pause=%.1fms\n",
                  word, elapsed(), steps_, tally.messages, tally.bytes, pause * 1e3);
    }
  }

  const bool is_reporter_ = world_rank() == 0;
  const double interval_;
  const double start_ = MPI_Wtime();
  double last_step_ = start_;
  double last_report_ = start_;
  double recent_pause_ = 0;
  double longest_pause_ = 0;
  uint64_t steps_ = 0;
};

// Makes no MPI call meanwhile, like an application that computes.
void hold_until(const std::string& file) {
  using namespace std::chrono_literals;
  std::printf("holding rank=%d\n", world_rank());
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  while (!std::filesystem::exists(file)) {
    if (std::chrono::steady_clock::now() > deadline) {
      fail(file + " did not appear within a minute");
    }
    std::this_thread::sleep_for(10ms);
  }
}

// A checked allreduce, which also tells every rank whether any wants to stop.
bool agree_to_stop(uint64_t step, bool wish) {
  const uint64_t ranks = world_size();
  std::array<uint64_t, 2> sums{step + world_rank(), wish ? 1U : 0U};
  MPI_Allreduce(MPI_IN_PLACE, sums.data(), sums.size(), MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  if (sums[0] != ranks * step + ranks * (ranks - 1) / 2) {
    fail("the allreduce of step " + std::to_string(step) + " gave a wrong sum");
  }
  return sums[1] != 0;
}

void check(const Program& program, const Options& options) {
  program.start();
  if (world_size() < 2) {
    fail("a check needs at least two ranks");
  }
  Tally tally;
  auto workload = program.make_workload(tally, options.busy_targets);
  Progress progress(options.report_seconds);
  bool stop = false;
  for (uint64_t step = 0; !stop; ++step) {
    workload->step(step);
    stop = agree_to_stop(
        step, progress.elapsed() >= options.seconds || std::filesystem::exists(options.stop_file));
    progress.step_done(tally);
  }
  workload.reset();
  if (!options.finalize_file.empty()) {
    hold_until(options.finalize_file);
  }
  program.finish();
  progress.print_verdict(tally);
}

int parse_and_check(const Program& program, int argc, char** argv) {
  Options options;
  CLI::App app(program.description);
  app.option_defaults()->always_capture_default();
  app.add_option("--seconds", options.seconds, "Stop after this long")->check(CLI::PositiveNumber);
  app.add_option("--stop-file", options.stop_file, "Stop earlier, when this file exists");
  app.add_option("--finalize-file", options.finalize_file,
                 "Hold before finalizing until this file exists");
  app.add_option("--report-seconds", options.report_seconds,
                 "Time between progress lines, each with the longest pause since the last")
      ->check(CLI::PositiveNumber);
  app.add_flag("--busy-targets", options.busy_targets,
               "One-sided checks: also access ranks that compute, which hangs on stock UCX's TCP");
  CLI11_PARSE(app, argc, argv);
  check(program, options);
  return 0;
}

}  // namespace

int run_check(const Program& program, int argc, char** argv) {
  try {
    return parse_and_check(program, argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
    return 1;
  }
}

}  // namespace ucxft::apps
