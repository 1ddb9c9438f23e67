#pragma once

#include <unistd.h>

#include <list>
#include <utility>

#include "plan.h"

namespace ucxft::inspect {

class Socket {
 public:
  Socket() = default;
  explicit Socket(int descriptor) : descriptor_(descriptor) {}
  Socket(Socket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  Socket& operator=(Socket&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Socket() { close(descriptor_); }

  [[nodiscard]] int get() const { return descriptor_; }

 private:
  int descriptor_ = -1;
};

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
    Socket datagrams;  // its own, as packets for a silent neighbour fill a socket's buffer
    Socket call;
    size_t round = 0;
  };

  void send_round(Probe& probe) const;
  static void check_call(Probe& probe);
  bool receive();

  Rail rail_;
  Socket receiver_;
  Socket listener_;  // the kernel accepts for it
  std::list<Probe> probes_;
};

}  // namespace ucxft::inspect
