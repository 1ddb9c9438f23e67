// Watches the start of MPI and SHMEM. At its end the job can be told how it is protected, and
// only here does it show that a runtime never called UCP.

#include <atomic>
#include <cstring>

#include "preload/library.h"
#include "ucp/protection/announce.h"
#include "ucp/protection/startup.h"
#include "ucp/protection/tripwire.h"
#include "ucxft/detail/required_paths.h"

namespace ucxft::preload {
namespace {

using namespace protection;

std::atomic<Startup> startup = Startup::kUnwatched;

// Open MPI creates endpoints at first use, unless the job is smaller than this. An endpoint sends
// nothing until it is used, and one rank of each host is enough.
constexpr const char* kEagerEndpoints = "OMPI_MCA_mpi_add_procs_cutoff";

// With another PML, Open MPI may still use UCP for windows or collectives.
const char* foreign_pml() {
  const char* list = std::getenv("OMPI_MCA_pml");
  if (list == nullptr || *list == '\0' || hidden_symbol("ompi_mpi_comm_world") == nullptr) {
    return nullptr;
  }
  return (std::strstr(list, "ucx") == nullptr) != (*list == '^') ? list : nullptr;
}

void report_no_ucp(const char* pml) {
  const char* paths = std::getenv(kRequiredPathsVariable);
  const bool required = paths != nullptr && read_required_paths(paths) != 0U;
  char why[512];
  std::snprintf(why, sizeof(why), "%s: this job's messages do not go through UCX, as %s%.100s",
                required ? "required paths are missing" : "NOT protected",
                pml != nullptr
                    ? "Open MPI was told to use pml="
                    : "its MPI library was built without UCX or chose another network layer",
                pml != nullptr ? pml : "");
  if (required) {
    end_job(why, speaks_for_job());
  }
  if (speaks_for_job()) {
    announce(News::kBad, why);
  }
}

void report() {
  const char* pml = foreign_pml();
  const auto ask_library =
      reinterpret_cast<decltype(&ucxft_private_report)>(loaded_function("ucxft_private_report"));
  const Report outcome =
      pml == nullptr && ask_library != nullptr ? ask_library() : Report::kNoPeers;
  if (outcome == Report::kNoPeers) {
    report_no_ucp(pml);
  }
  startup = outcome == Report::kTooFewPeers ? Startup::kUnwatched : Startup::kReported;
}

// Calls the runtime's function of this name, which may call another of ours.
template <typename Result, typename... Parameters>
Result start(const char* name, Parameters... arguments) {
  const auto function = reinterpret_cast<Result (*)(Parameters...)>(hidden_function(name));
  if (startup != Startup::kUnwatched) {
    return function(arguments...);
  }
  startup = Startup::kUnderWay;
  remove_tripwire();
  if (speaks_for_host()) {
    setenv(kEagerEndpoints, "2147483647", 0);
  }
  if constexpr (std::is_void_v<Result>) {
    function(arguments...);
    report();
  } else {
    const Result status = function(arguments...);
    if (status == 0) {
      report();
    }
    return status;
  }
}

}  // namespace
}  // namespace ucxft::preload

using ucxft::preload::start;

extern "C" {

ucxft::protection::Startup ucxft_private_startup() { return ucxft::preload::startup; }

int MPI_Init(int* argc, char*** argv) { return start<int>(__func__, argc, argv); }

int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  return start<int>(__func__, argc, argv, required, provided);
}

// Fortran's bindings and profilers call these two.
int PMPI_Init(int* argc, char*** argv) { return start<int>(__func__, argc, argv); }

int PMPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  return start<int>(__func__, argc, argv, required, provided);
}

void shmem_init() { start<void>(__func__); }
int shmem_init_thread(int required, int* provided) {
  return start<int>(__func__, required, provided);
}
void start_pes(int count) { start<void>(__func__, count); }
}
