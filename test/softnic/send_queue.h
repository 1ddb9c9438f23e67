// Takes send WQEs from the ring and decodes them.
#pragma once

#include <optional>

#include "softnic/memory.h"

namespace softnic {

struct SendWqe {
  uint16_t counter;  // of its first 64-byte block
  uint8_t opcode;    // MLX5_OPCODE_*
  Syndrome error;    // it cannot run, and fails with this in its turn
  bool signalled;
  bool fenced;
  uint32_t length;
  Header header;      // what all its packets have in common
  Segments segments;  // inline data stays in the ring, where a retransmission reads it again
  mlx5_wqe_av path;   // datagrams only

  [[nodiscard]] bool is_fetch() const {
    return header.kind == PacketKind::kReadRequest || header.kind == PacketKind::kAtomicRequest;
  }
};

class SendQueue {
 public:
  struct Setup {
    uint64_t buffer;
    uint64_t record;
    uint32_t blocks;
    uint32_t qp_number;
    bool datagrams;
  };

  explicit SendQueue(const Setup& setup) : setup_(setup) {}

  // Learns what has been posted. False if that is nothing new.
  bool read_record();
  std::optional<SendWqe> take();
  void restart() { taken_ = posted_ = 0; }

 private:
  Setup setup_;
  uint16_t taken_ = 0;
  uint16_t posted_ = 0;
};

}  // namespace softnic
