#include "uct_tcp/lender.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <utility>

#include "common/error.h"
#include "uct_tcp/packet.h"

namespace ucxft::tcp {
namespace {

// splice() has no MSG_NOSIGNAL.
class NoSigpipe {
 public:
  NoSigpipe() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &signals_, &before_);
  }
  NoSigpipe(const NoSigpipe&) = delete;
  NoSigpipe& operator=(const NoSigpipe&) = delete;
  ~NoSigpipe() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

  void discard_signal() const {
    const timespec at_once{};
    sigtimedwait(&signals_, nullptr, &at_once);
  }

 private:
  sigset_t signals_;
  sigset_t before_;
};

ssize_t send_copy(int socket, Bytes data) {
  return send(socket, data.data(), std::min(data.size(), kLongestWrite), MSG_NOSIGNAL);
}

bool is_refusal(int error) {
  return error == EPERM || error == EACCES || error == ENOSYS || error == EINVAL;
}

}  // namespace

bool Lender::open() {
  if (std::array<int, 2> ends{}; !inlet_ && pipe2(ends.data(), O_NONBLOCK | O_CLOEXEC) == 0) {
    outlet_ = FileDescriptor(ends[0]);
    inlet_ = FileDescriptor(ends[1]);
    // A user who has many pipes gets tiny ones.
    if (fcntl(inlet_.get(), F_GETPIPE_SZ) < static_cast<int>(kGatherUnit)) {
      close();
    }
  }
  return static_cast<bool>(inlet_);
}

void Lender::close() {
  inlet_ = {};
  outlet_ = {};
}

ssize_t Lender::lend(int socket, Bytes data) {
  if (refused_ || !open()) {
    return send_copy(socket, data);
  }
  const NoSigpipe guard;
  ssize_t done = 0;
  for (ssize_t piped = 0; std::cmp_less(done, data.size());) {
    if (piped == 0) {
      const iovec piece{const_cast<std::byte*>(&data[done]),
                        std::min(data.size() - done, kGatherUnit)};
      piped = vmsplice(inlet_.get(), &piece, 1, SPLICE_F_NONBLOCK);
    }
    if (piped <= 0) {
      return done > 0 ? done : send_copy(socket, data);
    }
    const ssize_t taken = splice(outlet_.get(), nullptr, socket, nullptr, piped, SPLICE_F_NONBLOCK);
    if (taken <= 0) {
      const int error = errno;
      close();  // What is left in it must reach no other socket.
      if (error == EPIPE) {
        guard.discard_signal();
      }
      refused_ = is_refusal(error);
      errno = error;
      if (done > 0 && (refused_ || would_block(error))) {
        return done;
      }
      return refused_ ? send_copy(socket, data) : -1;
    }
    piped -= taken;
    done += taken;
  }
  return done;
}

}  // namespace ucxft::tcp
