// Preloaded into mpi_check to show that it notices. SABOTAGE=corrupt flips one bit of one message;
// SABOTAGE=duplicate sends one message twice.

#include <mpi.h>

#include <cstdlib>
#include <string_view>
#include <vector>

extern "C" int MPI_Isend(const void* buffer, int count, MPI_Datatype type, int peer, int tag,
                         MPI_Comm comm, MPI_Request* request) {
  constexpr int kVictim = 100;
  static int sends = 0;
  const char* sabotage = std::getenv("SABOTAGE");
  if (sabotage == nullptr || type != MPI_BYTE || count == 0 || ++sends != kVictim) {
    return PMPI_Isend(buffer, count, type, peer, tag, comm, request);
  }

  const auto* bytes = static_cast<const unsigned char*>(buffer);
  static std::vector<unsigned char> copy(bytes, bytes + count);
  if (std::string_view(sabotage) == "duplicate") {
    PMPI_Isend(buffer, count, type, peer, tag, comm, request);
    PMPI_Request_free(request);
  } else {
    copy.back() ^= 1;
  }
  return PMPI_Isend(copy.data(), count, type, peer, tag, comm, request);
}
