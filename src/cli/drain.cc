// ucxft drain and undrain.

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <set>
#include <thread>
#include <utility>

#include "seconds.h"
#include "subcommands.h"
#include "ucxft/detail/text.h"
#include "workers.h"

namespace ucxft::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kNotDone = 1;

// A rail is drained when nothing has moved on it between two looks.
constexpr auto kLookPeriod = std::chrono::milliseconds(50);

struct Options {
  std::vector<std::string> rails;
  std::string job;
  double seconds = 10;
};

std::string count_jobs(const std::vector<WorkerStatus>& workers) {
  std::set<std::pair<uid_t, std::string>> jobs;
  for (const WorkerStatus& worker : workers) {
    jobs.emplace(worker.uid, worker.job);
  }
  return counted(jobs.size(), "job") + (getuid() == 0 ? "" : " of yours");
}

std::vector<std::string> sockets_of(const std::vector<WorkerStatus>& workers) {
  std::vector<std::string> sockets(workers.size());
  std::ranges::transform(workers, sockets.begin(), &WorkerStatus::socket);
  return sockets;
}

// The workers that have these rails. Throws if a name means nothing: a slip of the finger must not
// look like a rail that is free to unplug.
Answers find_users(const Options& options) {
  Answers answers = ask_workers(find_workers(), "status", options.rails);
  report_problems(answers);
  keep_job(answers.workers, options.job);
  std::set<std::string> known;
  std::set<std::string> in_use;
  for (const WorkerStatus& worker : answers.workers) {
    known.insert(worker.known.begin(), worker.known.end());
    for (const RailStatus& rail : worker.rails) {
      in_use.insert(rail.name);
    }
  }
  for (const std::string& name : options.rails) {
    if (!answers.workers.empty() && !known.contains(name)) {
      throw std::runtime_error("no job uses a rail named '" + name +
                               "'. In use: " + (in_use.empty() ? "none" : join(in_use)));
    }
  }
  std::erase_if(answers.workers, [](const WorkerStatus& worker) { return worker.chosen.empty(); });
  return answers;
}

bool any_has(const Answers& answers, std::string WorkerStatus::* objection) {
  return std::ranges::any_of(
      answers.workers, [&](const WorkerStatus& worker) { return !(worker.*objection).empty(); });
}

// Prints each job's first.
bool objects(const Answers& answers, std::string WorkerStatus::* objection,
             const Options& options) {
  std::set<std::string> jobs;
  for (const WorkerStatus& worker : answers.workers) {
    if (!(worker.*objection).empty() && jobs.insert(worker.job).second) {
      std::cerr << "ucxft: will not drain " << join(options.rails) << ": for job " << worker.job
                << " (process " << worker.pid << ") " << worker.*objection << '\n';
    }
  }
  return !jobs.empty();
}

// A lane that carries nothing looks healthy over a dead path, so the other paths are tried first.
bool has_other_paths(const std::vector<std::string>& sockets, const Options& options) {
  for (const auto start = Clock::now();; std::this_thread::sleep_for(kLookPeriod)) {
    const auto age = std::chrono::floor<std::chrono::milliseconds>(Clock::now() - start);
    const Answers answers = ask_workers(sockets, "probe", options.rails, age);
    if (objects(answers, &WorkerStatus::refusal, options)) {
      return false;
    }
    if (!any_has(answers, &WorkerStatus::doubt) ||
        age >= std::chrono::duration<double>(options.seconds)) {
      return !objects(answers, &WorkerStatus::doubt, options);
    }
  }
}

// The bytes that the chosen rails have carried, or nothing while one is still draining.
std::optional<uint64_t> traffic_once_drained(const Answers& answers) {
  uint64_t bytes = 0;
  for (const WorkerStatus& worker : answers.workers) {
    for (const RailStatus& rail : worker.rails) {
      if (std::ranges::count(worker.chosen, rail.name) == 0) {
        continue;
      }
      if (rail.state != "drained") {
        return std::nullopt;
      }
      bytes += rail.bytes_sent + rail.bytes_received;
    }
  }
  return answers.problems.empty() ? std::optional(bytes) : std::nullopt;
}

enum class Outcome { kQuiet, kRefused, kStillDraining };

// Another path may fail meanwhile, or be drained at its far end.
Outcome move_traffic(const std::vector<std::string>& sockets, const Options& options) {
  const auto deadline = Clock::now() + std::chrono::duration<double>(options.seconds);
  const char* request = "drain";
  for (std::optional<uint64_t> before; Clock::now() < deadline;
       std::this_thread::sleep_for(kLookPeriod)) {
    const Answers answers =
        ask_workers(sockets, std::exchange(request, "may_drain"), options.rails);
    if (objects(answers, &WorkerStatus::refusal, options)) {
      return Outcome::kRefused;
    }
    const auto now = traffic_once_drained(answers);
    if (now && now == before) {
      return Outcome::kQuiet;
    }
    before = now;
  }
  return Outcome::kStillDraining;
}

// All are asked first, so that a refusal changes nothing.
int drain(const Options& options) {
  const Answers users = find_users(options);
  const std::vector<std::string> sockets = sockets_of(users.workers);
  if (!has_other_paths(sockets, options)) {
    return kNotDone;
  }
  const std::string rails = join(options.rails);
  const Outcome outcome = move_traffic(sockets, options);
  if (outcome == Outcome::kRefused) {
    report_problems(ask_workers(sockets, "undrain", options.rails));
  } else if (outcome == Outcome::kStillDraining) {
    std::cerr << "ucxft: " << rails << " is still draining: a peer has not answered, or a long "
              << "transfer has not ended. 'ucxft status' shows when it is drained\n";
  } else if (!users.problems.empty()) {
    std::cerr << "ucxft: " << rails
              << " may still be in use: only the processes that answered have left it\n";
  } else {
    std::cout << rails << ": drained in " << count_jobs(users.workers) << '\n';
    return 0;
  }
  return kNotDone;
}

int undrain(const Options& options) {
  const Answers users = find_users(options);
  const Answers done = ask_workers(sockets_of(users.workers), "undrain", options.rails);
  report_problems(done);
  std::cout << join(options.rails) << ": back in service in " << count_jobs(done.workers) << '\n';
  return users.problems.empty() && done.problems.empty() ? 0 : kNotDone;
}

}  // namespace

void add_drain(CLI::App& app, Action& action) {
  const auto options = std::make_shared<Options>();
  const auto add = [&](const char* name, const char* about, int (*run)(const Options&)) {
    CLI::App* command = app.add_subcommand(name, about);
    command->add_option("RAIL", options->rails, "Ports or interfaces, as in mlx5_0:1 or eth1")
        ->required()
        ->delimiter(',');
    command->add_option("--job", options->job, "Only this job, as 'ucxft status' names it");
    command->callback(
        [&action, options, run] { action = [options, run] { return run(*options); }; });
    return command;
  };
  CLI::App* command = add("drain", "Move this host's running jobs off a rail", drain);
  add_seconds(*command, "--timeout", options->seconds,
              "How long to wait for the other paths, and then for the traffic to leave", 0.1,
              86400);
  command->footer(
      "It refuses to drain a job's last path. It steers your own jobs, or as root everybody's. The "
      "exit status is 0 once the rail is quiet, and 1 if it is not.\n\nExample: ucxft drain "
      "mlx5_0:1");
  add("undrain", "Let running jobs use a drained rail again", undrain);
}

}  // namespace ucxft::cli
