#include "support.h"

#include <dlfcn.h>
#include <mpi.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>

namespace ucxft::apps {
namespace {

// The load address of the library that the loader picks for a symbol; null if there is none.
const void* library_of(const char* symbol) {
  Dl_info info{};
  const void* address = dlsym(RTLD_DEFAULT, symbol);
  return address != nullptr && dladdr(address, &info) != 0 ? info.dli_fbase : nullptr;
}

const char* ucp_provider() {
  const void* ucp = library_of("ucp_tag_send_nbx");
  if (ucp == nullptr) {
    return "none";
  }
  return ucp == library_of("ucxft_version") ? "ucxft" : "stock";
}

}  // namespace

int world_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

int world_size() {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return size;
}

void introduce_rank() {
  // Scripts follow the output while the job runs. The buffer keeps each line in one write.
  static std::array<char, BUFSIZ> line;
  setvbuf(stdout, line.data(), _IOLBF, line.size());
  std::array<char, MPI_MAX_PROCESSOR_NAME> host{};
  int length = 0;
  MPI_Get_processor_name(host.data(), &length);
  std::printf("rank=%d host=%s pid=%d ucp=%s\n", world_rank(), host.data(), getpid(),
              ucp_provider());
}

void start_mpi() {
  MPI_Init(nullptr, nullptr);
  introduce_rank();
}

void finish_mpi() { MPI_Finalize(); }

void drive_progress() {
  int found = 0;
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

void fail(const std::string& reason) {
  std::printf("FAILED on rank %d: %s\n", world_rank(), reason.c_str());
  MPI_Abort(MPI_COMM_WORLD, 1);
  std::abort();
}

}  // namespace ucxft::apps
