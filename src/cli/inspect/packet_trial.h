#pragma once

#include <list>

#include "plan.h"
#include "ucxft/detail/file_descriptor.h"

namespace ucxft::inspect {

// Plain UDP and TCP over one rail's interface. Where a lane can only fail, these show why: which
// protocol passes in which direction, at what size, and where it arrives.
class PacketTrial {
 public:
  // Fills in the rail's contact. Throws std::runtime_error.
  PacketTrial(const Host& host, Rail& rail);

  // `circle` and `path` must outlive this.
  void start(const Circle& circle, Observation& path);

  // Sends at most three packets, so the caller sets the pace.
  void step();

 private:
  struct Label {
    uint64_t secret;  // the receiver's
    uint32_t host;
    uint32_t rail;
  };

  struct Probe {
    Observation& path;
    const Rail& far_end;
    Label label;
    FileDescriptor datagrams;  // its own, as packets for a silent neighbour fill a socket's buffer
    FileDescriptor call;
    size_t round = 0;
  };

  void send_round(Probe& probe) const;
  static void check_call(Probe& probe);
  bool receive();

  Rail rail_;
  FileDescriptor receiver_;
  FileDescriptor listener_;  // the kernel accepts for it
  std::list<Probe> probes_;
};

}  // namespace ucxft::inspect
