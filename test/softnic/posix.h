// Owned descriptors and the model's way to fail: the libc hooks turn the exception into errno.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace softnic {

inline void require(bool condition, int error, const char* what = "softnic") {
  if (!condition) {
    throw std::system_error(error, std::generic_category(), what);
  }
}

inline int checked(int result, const char* what) {
  require(result >= 0, errno, what);
  return result;
}

class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (fd_ >= 0) {
      close(fd_);
    }
  }

  [[nodiscard]] int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }

 private:
  int fd_;
};

}  // namespace softnic
