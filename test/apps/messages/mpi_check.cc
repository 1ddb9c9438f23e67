// Keeps every kind of MPI message in flight between all ranks, and checks every byte.

#include <memory>

#include "check/driver.h"
#include "exercises.h"

namespace ucxft::apps {
namespace {

#ifdef MPICH
// MPICH 5.0 on UCX hangs in windows of receives from any source.
constexpr auto kWildcard = Windows::Match::kBySource;
#else
constexpr auto kWildcard = Windows::Match::kAnySource;
#endif

class Messages : public Workload {
 public:
  explicit Messages(Tally& tally) : tally_(tally) {}

  ~Messages() override {
    mixed_.drain();
    wildcard_.drain();
    large_.drain();
  }

  void step(uint64_t number) override {
    mixed_.advance();
    wildcard_.advance();
    // The rest takes turns. Large messages stay in flight across the steps between theirs.
    constexpr uint64_t kTurns = 7;
    switch (number % kTurns) {
      case 0:
        return large_.advance();
      case 1:
        return pass_synchronously(ring_);
      case 2:
        return pass_to_probe(ring_);
      case 3:
        return pass_to_matched_probe(ring_);
      case 4:
        return pass_strided(small_strided_);
      case 5:
        return pass_strided(large_strided_);
      default:
        return run_collectives(number / kTurns);
    }
  }

 private:
  Tally& tally_;
  Windows mixed_{Stream(0, {0, 128 * kKiB}, tally_), 16, Windows::Match::kBySource};
  Windows wildcard_{Stream(1, {0, 64 * kKiB}, tally_), 8, kWildcard};
  Windows large_{Stream(2, {256 * kKiB, kLargestMessage}, tally_), 1, Windows::Match::kBySource};
  Stream ring_{3, {0, 512 * kKiB}, tally_};
  Stream small_strided_{4, strided_sizes(1), tally_};
  Stream large_strided_{5, strided_sizes(150), tally_};
};

std::unique_ptr<Workload> make_workload(Tally& tally, bool /*busy_targets*/) {
  return std::make_unique<Messages>(tally);
}

}  // namespace
}  // namespace ucxft::apps

int main(int argc, char** argv) {
  using namespace ucxft::apps;
  return run_check({"Keeps MPI messages in flight between all ranks, and checks every byte.",
                    start_mpi, finish_mpi, make_workload},
                   argc, argv);
}
