// Uses the mlx5 library with nothing else of ucxft.

#include <ucxft/mlx5/invalidation.h>
#include <ucxft/mlx5/send_queue.h>

int main() {
  using namespace ucxft::mlx5;
  RxToken token;
  const bool round_trip = decode(encode(RxToken{}), token) == Fault::kNone;
  return round_trip && decode({}, token) != Fault::kNone ? 0 : 1;
}
