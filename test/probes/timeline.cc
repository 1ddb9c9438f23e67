// Streams messages from rank 0 to rank 1, which prints "arrived MILLISECONDS BYTES" for each, by
// the wall clock.

#include <mpi.h>

#include <array>
#include <string>
#include <vector>

#include "probe.h"
#include "support.h"

namespace ucxft::probes {
namespace {

constexpr int kInFlight = 8;

void measure(Arguments arguments) {
  using namespace std::chrono_literals;
  const int count = std::stoi(arguments[0]);
  const int bytes = std::stoi(arguments[1]);
  apps::start_mpi();
  const bool sends = apps::world_rank() == 0;
  std::vector<char> memory(size_t{kInFlight} * bytes);
  std::array<MPI_Request, kInFlight> requests{};
  for (int i = 0; i < count + kInFlight; ++i) {
    MPI_Request& request = requests[i % kInFlight];
    if (i >= kInFlight) {
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    if (i >= kInFlight && !sends) {
      std::printf("arrived %.1Lf %d\n", std::chrono::system_clock::now().time_since_epoch() / 1.0ms,
                  bytes);
    }
    char* slot = &memory[static_cast<size_t>(i % kInFlight) * bytes];
    if (i < count) {
      sends ? MPI_Isend(slot, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request)
            : MPI_Irecv(slot, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
    }
  }
  apps::finish_mpi();
}

}  // namespace
}  // namespace ucxft::probes

int main(int argc, char** argv) {
  return ucxft::probes::run({argv, argv + argc}, 2, "MESSAGES BYTES", ucxft::probes::measure);
}
