#include "common/job.h"

#include <sys/socket.h>

#include <charconv>
#include <cstdlib>

namespace ucxft {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::optional<unsigned> number(const char* name) {
  const std::string text = variable(name);
  unsigned value = 0;
  return std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc()
             ? std::optional(value)
             : std::nullopt;
}

// Hydra names a job only over PMI. One proxy makes the sockets of all its ranks on a host.
std::string hydra_job() {
  ucred proxy{};
  socklen_t size = sizeof(proxy);
  getsockopt(static_cast<int>(number("PMI_FD").value_or(-1)), SOL_SOCKET, SO_PEERCRED, &proxy,
             &size);
  return proxy.pid != 0 ? "hydra-" + std::to_string(proxy.pid) : "";
}

}  // namespace

// mpirun may start its daemons with srun, whose SLURM_PROCID then counts those. So it is last.
Job Job::of_this_process() {
  if (const auto rank = number("PMIX_RANK")) {
    return {variable("PMIX_NAMESPACE"), rank};
  }
  const auto rank = number("PMI_RANK") ? number("PMI_RANK") : number("SLURM_PROCID");
  if (number("SLURM_STEP_ID")) {
    return {variable("SLURM_JOB_ID") + "." + variable("SLURM_STEP_ID"), rank};
  }
  return {hydra_job(), rank};
}

}  // namespace ucxft
