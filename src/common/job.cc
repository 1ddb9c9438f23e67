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

// Hydra names a job only over PMI. One proxy makes the sockets of all its ranks on a host.
std::string hydra_job() {
  const std::string text = variable("PMI_FD");
  int socket = -1;
  std::from_chars(text.data(), text.data() + text.size(), socket);
  ucred proxy{};
  socklen_t size = sizeof(proxy);
  getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &proxy, &size);
  return proxy.pid != 0 ? "hydra-" + std::to_string(proxy.pid) : "";
}

// mpirun may start its daemons with srun, so Slurm's step comes second.
std::string read_job_id() {
  if (std::string name = variable("PMIX_NAMESPACE"); !name.empty()) {
    return name;
  }
  const std::string step = variable("SLURM_STEP_ID");
  return step.empty() ? hydra_job() : variable("SLURM_JOB_ID") + "." + step;
}

}  // namespace

// MPI_Finalize closes Hydra's socket. Never destroyed: it is used as the process exits.
const std::string& job_id() {
  static const auto* const id = new std::string(read_job_id());
  return *id;
}

}  // namespace ucxft
