// Keeps every kind of MPI message in flight between all ranks, and checks every byte.

#include <mpi.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <string>
#include <thread>

#include "exercises.h"

namespace ucxft::apps {
namespace {

constexpr size_t kKiB = 1024;

struct Options {
  double seconds = 5;
  double report_seconds = 1;
  std::string stop_file;
  std::string finalize_file;
};

// Steps are kept short, so that the time between two of them shows how long the network stalled.
class Workload {
 public:
  const Tally& tally() const { return tally_; }

  void step(uint64_t number) {
    mixed_.advance();
    wildcard_.advance();
    // The rest takes turns. Large messages stay in flight across the steps between theirs.
    constexpr uint64_t kTurns = 7;
    switch (number % kTurns) {
      case 0:
        return large_.advance();
      case 1:
        return pass_synchronously(ring_);
      case 2:
        return pass_to_probe(ring_);
      case 3:
        return pass_to_matched_probe(ring_);
      case 4:
        return pass_strided(small_strided_);
      case 5:
        return pass_strided(large_strided_);
      default:
        return run_collectives(number / kTurns);
    }
  }

  void drain() {
    mixed_.drain();
    wildcard_.drain();
    large_.drain();
  }

 private:
  Tally tally_;
  Windows mixed_{Stream(0, {0, 128 * kKiB}, tally_), 16, Windows::Match::kBySource};
  Windows wildcard_{Stream(1, {0, 64 * kKiB}, tally_), 8, Windows::Match::kAnySource};
  Windows large_{Stream(2, {256 * kKiB, kLargestMessage}, tally_), 1, Windows::Match::kBySource};
  Stream ring_{3, {0, 512 * kKiB}, tally_};
  Stream small_strided_{4, strided_sizes(1), tally_};
  Stream large_strided_{5, strided_sizes(150), tally_};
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

void check(const Options& options) {
  start_mpi();
  if (world_size() < 2) {
    fail("mpi_check needs at least two ranks");
  }
  Workload workload;
  Progress progress(options.report_seconds);
  bool stop = false;
  for (uint64_t step = 0; !stop; ++step) {
    workload.step(step);
    stop = agree_to_stop(
        step, progress.elapsed() >= options.seconds || std::filesystem::exists(options.stop_file));
    progress.step_done(workload.tally());
  }
  workload.drain();
  if (!options.finalize_file.empty()) {
    hold_until(options.finalize_file);
  }
  MPI_Finalize();
  progress.print_verdict(workload.tally());
}

int run(int argc, char** argv) {
  Options options;
  CLI::App app("Keeps MPI messages in flight between all ranks, and checks every byte.");
  app.option_defaults()->always_capture_default();
  app.add_option("--seconds", options.seconds, "Stop after this long")->check(CLI::PositiveNumber);
  app.add_option("--stop-file", options.stop_file, "Stop earlier, when this file exists");
  app.add_option("--finalize-file", options.finalize_file,
                 "Hold before MPI_Finalize until this file exists");
  app.add_option("--report-seconds", options.report_seconds,
                 "Time between progress lines, each with the longest pause since the last")
      ->check(CLI::PositiveNumber);
  CLI11_PARSE(app, argc, argv);
  check(options);
  return 0;
}

}  // namespace
}  // namespace ucxft::apps

int main(int argc, char** argv) {
  try {
    return ucxft::apps::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "mpi_check: %s\n", error.what());
    return 1;
  }
}
