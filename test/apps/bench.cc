// Point-to-point speed between two ranks. Prints "result NAME BYTES VALUE UNIT" lines.

#include <mpi.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <exception>
#include <vector>

#include "support.h"

namespace ucxft::apps {
namespace {

constexpr int kKiB = 1024;
constexpr int kMiB = 1024 * kKiB;
constexpr int kWindow = 64;
constexpr int kWindowBytes = 32 * kMiB;

class Bench {
 public:
  explicit Bench(double seconds) : seconds_(seconds) {}

  void round_trip(int bytes) {
    constexpr int kTrips = 32;
    const double each = time_per_call([&] {
      for (int trip = 0; trip < kTrips; ++trip) {
        signal(0, bytes);
        signal(1, bytes);
      }
    });
    report("round_trip", bytes, each / kTrips * 1e6, "us");
  }

  void message_rate(int bytes) {
    report("message_rate", bytes, messages_per_second(bytes) / 1e3, "k/s");
  }

  void bandwidth(int bytes) {
    report("bandwidth", bytes, messages_per_second(bytes) * bytes / 1e6, "MB/s");
  }

 private:
  void signal(int sender, int bytes) {
    if (rank_ == sender) {
      MPI_Send(buffer_.data(), bytes, MPI_BYTE, peer_, 0, MPI_COMM_WORLD);
    } else {
      MPI_Recv(buffer_.data(), bytes, MPI_BYTE, peer_, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
  }

  // As OSU's benchmarks do it: a window of non-blocking sends, then one acknowledgement.
  double messages_per_second(int bytes) {
    std::vector<MPI_Request> requests(std::min(kWindow, kWindowBytes / bytes));
    const double each = time_per_call([&] {
      char* slot = buffer_.data();
      for (MPI_Request& request : requests) {
        if (rank_ == 0) {
          MPI_Isend(slot, bytes, MPI_BYTE, peer_, 1, MPI_COMM_WORLD, &request);
        } else {
          MPI_Irecv(slot, bytes, MPI_BYTE, peer_, 1, MPI_COMM_WORLD, &request);
        }
        slot += bytes;
      }
      MPI_Waitall(requests.size(), requests.data(), MPI_STATUSES_IGNORE);
      signal(1, 0);
    });
    return requests.size() / each;
  }

  // A warm-up finds how many calls fill the time, so the timed loop has no other traffic in it.
  template <typename Work>
  double time_per_call(Work work) const {
    const auto time = [&](long calls) {
      const double start = MPI_Wtime();
      for (long call = 0; call < calls; ++call) {
        work();
      }
      double elapsed = MPI_Wtime() - start;
      MPI_Bcast(&elapsed, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
      return elapsed;
    };
    time(1);  // Connects, and touches the buffers.
    long calls = 1;
    double elapsed = time(calls);
    while (elapsed < seconds_ / 8) {
      calls *= 2;
      elapsed = time(calls);
    }
    calls = std::max(2L, static_cast<long>(calls * seconds_ / elapsed));
    return time(calls) / calls;
  }

  void report(const char* name, int bytes, double value, const char* unit) const {
    if (rank_ == 0) {
      std::printf("result %s %d %.3f %s\n", name, bytes, value, unit);
    }
  }

  const double seconds_;
  const int rank_ = world_rank();
  const int peer_ = 1 - rank_;
  std::vector<char> buffer_ = std::vector<char>(kWindowBytes, 'x');
};

int run(int argc, char** argv) {
  double seconds = 0.25;
  CLI::App app("Measures latency, message rate and bandwidth between two ranks.");
  app.add_option("--seconds", seconds, "Time for each measurement")->check(CLI::Range(0.001, 60.0));
  CLI11_PARSE(app, argc, argv);

  start_mpi();
  if (world_size() != 2) {
    fail("mpi_bench needs exactly two ranks");
  }
  Bench bench(seconds);
  for (const int bytes : {8, 256, 4 * kKiB, 64 * kKiB}) {
    bench.round_trip(bytes);
  }
  bench.message_rate(8);
  // The odd sizes catch what works well only on powers of two.
  for (const int bytes : {kKiB, 3001, 8 * kKiB, 20011, 64 * kKiB, 100003, 256 * kKiB, kMiB,
                          3 * kMiB + 17, 16 * kMiB}) {
    bench.bandwidth(bytes);
  }
  MPI_Finalize();
  return 0;
}

}  // namespace
}  // namespace ucxft::apps

int main(int argc, char** argv) {
  try {
    return ucxft::apps::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "mpi_bench: %s\n", error.what());
    return 1;
  }
}
