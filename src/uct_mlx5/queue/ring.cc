#include "ucxft/mlx5/ring.h"

namespace ucxft::mlx5 {

void Ring::write_across_end(Ring ring, uint32_t offset, Bytes data) {
  const uint32_t first = ring.room(offset);
  std::memcpy(ring.at(offset), data.data(), first);
  std::memcpy(ring.base_, data.data() + first, data.size() - first);
}

}  // namespace ucxft::mlx5
