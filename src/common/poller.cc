#include "common/poller.h"

#include <array>

#include "common/error.h"

namespace ucxft {

Poller::Poller() : epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  if (!epoll_) {
    throw_errno("epoll_create1");
  }
}

void Poller::add(int fd, Handler& handler, uint32_t events) {
  epoll_event event{events, {.ptr = &handler}};
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) != 0) {
    throw_errno("epoll_ctl");
  }
}

void Poller::modify(int fd, Handler& handler, uint32_t events) {
  epoll_event event{events, {.ptr = &handler}};
  epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, fd, &event);
}

void Poller::remove(int fd, Handler& handler) {
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
  if (favoured_ == &handler) {
    favoured_ = nullptr;
  }
}

unsigned Poller::poll_sockets() {
  if (eager_polls_ > 0) {
    --eager_polls_;
    return poll_all();
  }
  if (++polls_ % kEpollPeriod == 0) {
    return poll_all();
  }
  return favoured_ != nullptr ? favoured_->on_ready(EPOLLIN) : 0;
}

unsigned Poller::poll_all() {
  std::array<epoll_event, 64> events;
  const int ready = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
  unsigned handled = 0;
  for (int i = 0; i < ready; ++i) {
    handled += static_cast<Handler*>(events[i].data.ptr)->on_ready(events[i].events);
  }
  return handled;
}

}  // namespace ucxft
