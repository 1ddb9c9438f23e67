// ucxft status. status_formats.cc prints it.

#include "status.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <map>
#include <thread>

#include "seconds.h"
#include "subcommands.h"

namespace ucxft::cli {
namespace {

struct Options {
  std::string job;
  bool json = false;
  bool prometheus = false;
  bool watch = false;
  double interval = 1;
  unsigned count = 0;
};

void add_up(RailStatus& sum, const RailStatus& rail) {
  if (std::ranges::find(kRailStates, rail.state) > std::ranges::find(kRailStates, sum.state)) {
    sum.state = rail.state;
  }
  sum.bytes_sent += rail.bytes_sent;
  sum.bytes_received += rail.bytes_received;
  if (rail.failovers > 0 && (sum.failovers == 0 || rail.last_seconds_ago < sum.last_seconds_ago)) {
    sum.last_cause = rail.last_cause;
    sum.last_peer = rail.last_peer;
    sum.last_seconds_ago = rail.last_seconds_ago;
  }
  sum.failovers += rail.failovers;
}

std::string user_name(uid_t uid) {
  const passwd* user = getpwuid(uid);
  return user != nullptr ? user->pw_name : std::to_string(uid);
}

Jobs group_by_job(const std::vector<WorkerStatus>& workers) {
  Jobs jobs;
  std::map<std::pair<uid_t, std::string>, size_t> places;
  for (const WorkerStatus& worker : workers) {
    const auto [place, is_new] = places.try_emplace({worker.uid, worker.job}, jobs.size());
    if (is_new) {
      jobs.push_back({worker.job, user_name(worker.uid), worker.program});
    }
    JobStatus& job = jobs[place->second];
    job.pids.insert(worker.pid);
    for (const RailStatus& rail : worker.rails) {
      const auto sum = std::ranges::find(job.rails, rail.name, &RailStatus::name);
      sum == job.rails.end() ? job.rails.push_back(rail) : add_up(*sum, rail);
    }
  }
  return jobs;
}

int status(const Options& options) {
  using Clock = std::chrono::steady_clock;
  Jobs earlier;
  Clock::time_point earlier_at;
  for (unsigned looks = 1;; ++looks) {
    const Clock::time_point now = Clock::now();
    Answers answers = ask_workers(find_workers(), "status");
    keep_job(answers.workers, options.job);
    const Jobs jobs = group_by_job(answers.workers);
    if (options.json) {
      print_json(std::cout, jobs);
    } else if (options.prometheus) {
      print_prometheus(std::cout, jobs);
    } else {
      constexpr const char* kClearScreen = "\033[H\033[2J";
      std::cout << (options.watch && isatty(STDOUT_FILENO) != 0 ? kClearScreen
                    : looks > 1                                 ? "\n"
                                                                : "");
      print_table(std::cout, jobs, earlier,
                  std::chrono::duration<double>(now - earlier_at).count());
    }
    std::cout.flush();
    report_problems(answers);
    if (!options.watch || looks == options.count) {
      return 0;
    }
    earlier = jobs;
    earlier_at = now;
    std::this_thread::sleep_for(std::chrono::duration<double>(options.interval));
  }
}

}  // namespace

void add_status(CLI::App& app, Action& action) {
  const auto options = std::make_shared<Options>();
  CLI::App* command = app.add_subcommand("status", "Show the rails of this host's running jobs");
  command->add_option("--job", options->job, "Only this job");
  CLI::Option* json =
      command->add_flag("--json", options->json, "Print JSON, one line for each look");
  CLI::Option* watch =
      command->add_flag("--watch", options->watch, "Repeat until interrupted, with rates");
  command->add_flag("--prometheus", options->prometheus, "Print Prometheus's text format")
      ->excludes(json, watch);
  add_seconds(*command, "--interval", options->interval, "Time between two looks", 0.01, 86400)
      ->needs(watch);
  command->add_option("--count", options->count, "Stop after so many looks")
      ->needs(watch)
      ->check(CLI::Range(1U, 1'000'000'000U));
  command->footer("It shows your own jobs, or as root everybody's.");
  command->callback([&action, options] { action = [options] { return status(*options); }; });
}

}  // namespace ucxft::cli
