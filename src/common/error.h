#pragma once

#include <ucs/type/status.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

namespace ucxft {

// Why an object could not be set up. Constructors throw it, and the C entry points log it and
// return its status. Data paths return statuses instead.
class Error : public std::runtime_error {
 public:
  Error(ucs_status_t status, const std::string& cause)
      : std::runtime_error(cause), status_(status) {}

  [[nodiscard]] ucs_status_t status() const { return status_; }

 private:
  ucs_status_t status_;
};

inline std::string errno_text(int number = errno) {
  return std::generic_category().message(number);
}

inline bool would_block(int error) { return error == EAGAIN || error == EINTR; }

[[noreturn]] inline void throw_errno(const std::string& what) {
  throw Error(UCS_ERR_IO_ERROR, what + ": " + errno_text());
}

}  // namespace ucxft
