// The one-sided checks, through OpenSHMEM. Open MPI's shmem_init also starts MPI, with which the
// ranks compare their results.

#include <shmem.h>

#include "exercises.h"
#include "support.h"

namespace ucxft::apps {
namespace {

class SymmetricHeap : public Window {
 public:
  SymmetricHeap() : memory_(static_cast<Exposed*>(shmem_calloc(1, sizeof(Exposed)))) {
    if (memory_ == nullptr) {
      fail("the symmetric heap is too small");
    }
    shmem_barrier_all();  // Open MPI's shmem_calloc clears the memory after its own barrier.
  }

  ~SymmetricHeap() override { shmem_free(memory_); }

  Exposed& memory() override { return *memory_; }

  void put(int rank, void* place, std::span<const std::byte> source) override {
    shmem_putmem_nbi(place, source.data(), source.size(), rank);
  }

  void get(int rank, const void* place, std::span<std::byte> destination) override {
    shmem_getmem_nbi(destination.data(), place, destination.size(), rank);
  }

  void increment(int rank, Word& word) override { shmem_ulong_atomic_inc(&word, rank); }

  Word fetch_increment(int rank, Word& word) override {
    return shmem_ulong_atomic_fetch_inc(&word, rank);
  }

  Word compare_swap(int rank, Word& word, Word expected, Word value) override {
    return shmem_ulong_atomic_compare_swap(&word, expected, value, rank);
  }

  void fence(int /*rank*/) override { shmem_fence(); }
  void flush() override { shmem_quiet(); }

  bool test(Word& word, Word value) override {
    return shmem_ulong_test(&word, SHMEM_CMP_EQ, value) != 0;
  }

  void wait(Word& word, Word value) override { shmem_ulong_wait_until(&word, SHMEM_CMP_EQ, value); }

 private:
  Exposed* const memory_;
};

void start_shmem() {
  shmem_init();
  introduce_rank();
}

std::unique_ptr<Workload> make_workload(Tally& tally, bool busy_targets) {
  return one_sided_workload(std::make_unique<SymmetricHeap>(), tally, busy_targets);
}

}  // namespace
}  // namespace ucxft::apps

int main(int argc, char** argv) {
  using namespace ucxft::apps;
  return run_check(
      {"Checks OpenSHMEM's puts, gets and atomics.", start_shmem, shmem_finalize, make_workload},
      argc, argv);
}
