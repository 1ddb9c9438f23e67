#pragma once

#include <sys/types.h>

#include "common/bytes.h"
#include "ucxft/detail/file_descriptor.h"

namespace ucxft::tcp {

// Gives pages to sockets in place of a copy, through a pipe that it opens when it needs one.
class Lender {
 public:
  // As send(), to which it turns if the system will not lend.
  ssize_t lend(int socket, Bytes data);

 private:
  bool open();
  void close();

  FileDescriptor inlet_;
  FileDescriptor outlet_;
  bool refused_ = false;  // as by a sandbox
};

}  // namespace ucxft::tcp
