#include "ucp/wakeup.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "common/error.h"

namespace ucxft {

Wakeup::Wakeup(int worker_fd, const Options& options)
    : signals_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)),
      epoll_(epoll_create1(EPOLL_CLOEXEC)),
      external_(options.users_epoll) {
  const auto watch = [&](int epoll, int fd) {
    epoll_event event{EPOLLIN | (options.edge_triggered ? EPOLLET : 0U),
                      {.ptr = options.user_data}};
    if (epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) != 0) {
      throw_errno("cannot set up the worker's event descriptor");
    }
  };
  watch(epoll_.get(), signals_.get());
  watch(epoll_.get(), worker_fd);
  if (options.users_epoll) {
    watch(*options.users_epoll, epoll_.get());
  }
}

void Wakeup::signal() const { eventfd_write(signals_.get(), 1); }

bool Wakeup::take_signals() const {
  eventfd_t count = 0;
  return eventfd_read(signals_.get(), &count) == 0;
}

}  // namespace ucxft
