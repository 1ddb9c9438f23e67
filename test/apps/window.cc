// Each rank puts its number into its neighbour's window: MPI's one-sided calls work.

#include <mpi.h>

#include <cstdio>

#include "support.h"

int main() {
  using namespace ucxft::apps;
  start_mpi();
  const int rank = world_rank();
  const int size = world_size();

  int* exposed = nullptr;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD,
                   static_cast<void*>(&exposed), &window);
  *exposed = -1;
  MPI_Win_fence(0, window);
  MPI_Put(&rank, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, window);
  MPI_Win_fence(0, window);
  if (*exposed != (rank + size - 1) % size) {
    fail("the neighbour's put is not in the window");
  }
  MPI_Win_free(&window);
  MPI_Finalize();
  std::puts("PASSED");
}
