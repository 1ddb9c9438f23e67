// Preloaded into a check to show that it notices. SABOTAGE names what happens to one operation:
//   corrupt      a message has one bit flipped
//   duplicate    a message is sent twice
//   add_twice    a fetch-and-add is executed twice
//   lose_put     a put of data is dropped, so that its flag comes first
// or to all of a kind, since one might go unnoticed by chance:
//   put_twice    a word is put again when the target has had time to reset it
//   no_lock      a compare-and-swap only claims success

#include <mpi.h>

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <thread>
#include <vector>

namespace {

bool is_chosen(std::string_view sabotage) {
  const char* chosen = std::getenv("SABOTAGE");
  return chosen != nullptr && sabotage == chosen;
}

bool strikes(std::string_view sabotage) {
  constexpr int kVictim = 10;
  static int chances = 0;
  return is_chosen(sabotage) && ++chances == kVictim;
}

}  // namespace

extern "C" int MPI_Isend(const void* buffer, int count, MPI_Datatype type, int peer, int tag,
                         MPI_Comm comm, MPI_Request* request) {
  static std::vector<unsigned char> copy;
  const bool has_bytes = type == MPI_BYTE && count > 0;
  const bool duplicate = has_bytes && strikes("duplicate");
  if (!duplicate && !(has_bytes && strikes("corrupt"))) {
    return PMPI_Isend(buffer, count, type, peer, tag, comm, request);
  }

  const auto* bytes = static_cast<const unsigned char*>(buffer);
  copy.assign(bytes, bytes + count);
  if (duplicate) {
    PMPI_Isend(buffer, count, type, peer, tag, comm, request);
    PMPI_Request_free(request);
  } else {
    copy.back() ^= 1;
  }
  return PMPI_Isend(copy.data(), count, type, peer, tag, comm, request);
}

extern "C" int MPI_Fetch_and_op(const void* operand, void* result, MPI_Datatype type, int rank,
                                MPI_Aint offset, MPI_Op op, MPI_Win window) {
  if (strikes("add_twice")) {
    PMPI_Fetch_and_op(operand, result, type, rank, offset, op, window);
    PMPI_Win_flush(rank, window);
  }
  return PMPI_Fetch_and_op(operand, result, type, rank, offset, op, window);
}

extern "C" int MPI_Put(const void* source, int count, MPI_Datatype type, int rank, MPI_Aint offset,
                       int target_count, MPI_Datatype target_type, MPI_Win window) {
  const auto put = [&] {
    return PMPI_Put(source, count, type, rank, offset, target_count, target_type, window);
  };
  if (count > static_cast<int>(sizeof(uint64_t)) && strikes("lose_put")) {
    return MPI_SUCCESS;
  }
  // Only to rank 0, which so gets ahead of its origin.
  if (count == sizeof(uint64_t) && rank == 0 && is_chosen("put_twice")) {
    put();
    PMPI_Win_flush(rank, window);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return put();
}

extern "C" int MPI_Compare_and_swap(const void* value, const void* expected, void* result,
                                    MPI_Datatype type, int rank, MPI_Aint offset, MPI_Win window) {
  if (is_chosen("no_lock")) {
    std::memcpy(result, expected, sizeof(uint64_t));
    return MPI_SUCCESS;
  }
  return PMPI_Compare_and_swap(value, expected, result, type, rank, offset, window);
}
