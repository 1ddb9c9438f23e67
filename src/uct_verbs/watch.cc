#include "uct_verbs/watch.h"

#include <fcntl.h>
#include <sys/eventfd.h>

#include <utility>

#include "common/error.h"

namespace ucxft::verbs {

Watch::Watch(Poller& poller, int fd, Reader reader)
    : poller_(poller), fd_(fcntl(fd, F_DUPFD_CLOEXEC, 0)), reader_(std::move(reader)) {
  if (!fd_ || fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK) != 0) {
    throw_errno("cannot watch an event descriptor");
  }
  poller_.add(fd_.get(), *this);
}

Watch::~Watch() { poller_.remove(fd_.get(), *this); }

unsigned Watch::on_ready(uint32_t events) {
  // The descriptors of a card that has been removed stay ready for ever.
  if ((events & (EPOLLERR | EPOLLHUP)) != 0) {
    poller_.remove(fd_.get(), *this);
  }
  return reader_();
}

Wakeup::Wakeup(Poller& poller, Watch::Reader on_wake)
    : event_(eventfd(0, EFD_CLOEXEC)),
      watch_(poller, event_.get(), [this, on_wake = std::move(on_wake)] {
        eventfd_t count = 0;
        eventfd_read(event_.get(), &count);
        return on_wake();
      }) {}

void Wakeup::raise() const { eventfd_write(event_.get(), 1); }

}  // namespace ucxft::verbs
