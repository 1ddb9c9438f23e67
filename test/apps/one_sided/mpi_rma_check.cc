// The one-sided checks, through an MPI window.

#include <mpi.h>

#include <atomic>
#include <cstring>

#include "exercises.h"
#include "support.h"

namespace ucxft::apps {
namespace {

class MpiWindow : public Window {
 public:
  MpiWindow() {
    MPI_Win_allocate(sizeof(Exposed), 1, MPI_INFO_NULL, MPI_COMM_WORLD,
                     static_cast<void*>(&memory_), &window_);
    std::memset(memory_, 0, sizeof(Exposed));
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, window_);
  }

  ~MpiWindow() override {
    MPI_Win_unlock_all(window_);
    MPI_Win_free(&window_);
  }

  Exposed& memory() override { return *memory_; }

  void put(int rank, void* place, std::span<const std::byte> source) override {
    MPI_Put(source.data(), source.size(), MPI_BYTE, rank, offset(place), source.size(), MPI_BYTE,
            window_);
  }

  void get(int rank, const void* place, std::span<std::byte> destination) override {
    MPI_Get(destination.data(), destination.size(), MPI_BYTE, rank, offset(place),
            destination.size(), MPI_BYTE, window_);
  }

  void increment(int rank, Word& word) override {
    MPI_Accumulate(&kOne, 1, MPI_UINT64_T, rank, offset(&word), 1, MPI_UINT64_T, MPI_SUM, window_);
  }

  Word fetch_increment(int rank, Word& word) override {
    Word previous = 0;
    MPI_Fetch_and_op(&kOne, &previous, MPI_UINT64_T, rank, offset(&word), MPI_SUM, window_);
    MPI_Win_flush(rank, window_);
    return previous;
  }

  Word compare_swap(int rank, Word& word, Word expected, Word value) override {
    Word previous = 0;
    MPI_Compare_and_swap(&value, &expected, &previous, MPI_UINT64_T, rank, offset(&word), window_);
    MPI_Win_flush(rank, window_);
    return previous;
  }

  // MPI orders puts only by completing them.
  void fence(int rank) override { MPI_Win_flush(rank, window_); }
  void flush() override { MPI_Win_flush_all(window_); }

  bool test(Word& word, Word value) override {
    MPI_Win_sync(window_);
    return std::atomic_ref(word).load() == value;
  }

  void wait(Word& word, Word value) override {
    while (std::atomic_ref(word).load() != value) {
      drive_progress();
    }
  }

 private:
  static constexpr Word kOne = 1;

  MPI_Aint offset(const void* place) const {
    return static_cast<const char*>(place) - reinterpret_cast<const char*>(memory_);
  }

  Exposed* memory_ = nullptr;
  MPI_Win window_ = MPI_WIN_NULL;
};

std::unique_ptr<Workload> make_workload(Tally& tally, bool busy_targets) {
  return one_sided_workload(std::make_unique<MpiWindow>(), tally, busy_targets);
}

}  // namespace
}  // namespace ucxft::apps

int main(int argc, char** argv) {
  using namespace ucxft::apps;
  return run_check({"Checks MPI's puts, gets and atomics.", start_mpi, finish_mpi, make_workload},
                   argc, argv);
}
