#pragma once

// How a job speaks of its protection. The preload shares this, so it needs libc alone.

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>

namespace ucxft::protection {

// The value of the first of these variables that is set.
inline unsigned long first_number(std::initializer_list<const char*> names, unsigned long unset) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name)) {
      return std::strtoul(value, nullptr, 10);
    }
  }
  return unset;
}

// Slurm's variables come last: when mpirun starts its daemons with srun, they count those.
inline bool speaks_for_job() {
  return first_number({"PMIX_RANK", "PMI_RANK", "PMI_ID", "SLURM_PROCID"}, 0) == 0;
}

inline bool speaks_for_host() {
  return speaks_for_job() ||
         first_number({"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"}, 1) == 0;
}

inline unsigned long job_size() {
  return first_number({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}, 1);
}

// UCXFT_QUIET=1 leaves out the first kind, and 2 both.
enum class News { kGood, kBad };

// Not through UCS, which logs to the job's stdout and may not be loaded.
inline void say(const char* line) { dprintf(STDERR_FILENO, "ucxft: %s\n", line); }

inline void announce(News news, const char* line) {
  if (first_number({"UCXFT_QUIET"}, 0) <= static_cast<unsigned>(news)) {
    say(line);
  }
}

// The launcher ends the other ranks. One that leaves the word to another first gives it time to
// speak, so that a thousand ranks do not say the same.
[[noreturn]] inline void end_job(const char* why, bool speaks) {
  constexpr unsigned kSecondsForSpeaker = 5;
  if (!speaks) {
    sleep(kSecondsForSpeaker);
  }
  say(why);
  std::fflush(nullptr);
  // MPICH's launcher lets a job run on when a rank merely exits.
  if (job_size() > 1) {
    std::signal(SIGTERM, SIG_DFL);
    kill(getpid(), SIGTERM);
  }
  _exit(EXIT_FAILURE);
}

}  // namespace ucxft::protection
