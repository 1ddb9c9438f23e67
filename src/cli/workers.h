#pragma once

// Asks this host's workers through their status sockets.

#include <sys/types.h>

#include <chrono>
#include <string>
#include <vector>

#include "ucxft/detail/rail_status.h"

namespace ucxft::cli {

// Its text is fit for a terminal, whatever the process has sent.
struct WorkerStatus {
  std::string socket;
  pid_t pid = 0;
  uid_t uid = 0;
  std::string job;
  std::string program;
  std::vector<RailStatus> rails;
  std::vector<std::string> known;   // the request's names that mean one of its rails
  std::vector<std::string> chosen;  // the rails that the request's names mean
  std::string refusal;              // to drain them
  std::string doubt;                // after a probe: what has yet to answer
};

struct Answers {
  std::vector<WorkerStatus> workers;
  std::vector<std::string> problems;  // one line for each worker that gave no usable answer
};

// The sockets of this user's workers, and for root of everybody's.
std::vector<std::string> find_workers();

// A worker that has ended meanwhile is left out. A probe counts only pings sent `within` that long.
Answers ask_workers(const std::vector<std::string>& sockets, const std::string& request,
                    const std::vector<std::string>& rails = {},
                    std::chrono::milliseconds within = {});

// Keeps one job's workers, or all if `job` is empty. Throws if there is no such job.
void keep_job(std::vector<WorkerStatus>& workers, const std::string& job);

// On stderr.
void report_problems(const Answers& answers);

}  // namespace ucxft::cli
