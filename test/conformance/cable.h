// The test itself is the cable between two ports. It counts frames and never looks inside one, so
// it cuts any implementation's packets at the same place.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "ucxft/detail/file_descriptor.h"

namespace ucxft::conformance {

// Receives and sends the IP frames of one interface. Throws Error.
[[nodiscard]] FileDescriptor open_plug(const std::string& interface);

// One direction of the cable. Packets move only in pump().
class Strand {
 public:
  Strand(const FileDescriptor& from, const FileDescriptor& to) : from_(from), to_(to) {}

  void pump();

  // Only the first `packets` since reset() pass. The rest wait, and pass if the cut is moved.
  void cut_after(size_t packets) { cut_ = packets; }
  void mend() { cut_ = SIZE_MAX; }
  void lose_next() { ++passed_; }
  void repeat_all() { passed_ = 0; }
  void reset();

  [[nodiscard]] size_t packets_sent() const { return frames_.size(); }
  [[nodiscard]] size_t packets_passed() const { return passed_; }

 private:
  const FileDescriptor& from_;
  const FileDescriptor& to_;
  std::vector<std::vector<std::byte>> frames_;
  size_t passed_ = 0;
  size_t cut_ = SIZE_MAX;
};

}  // namespace ucxft::conformance
