#include "ucp/keeper.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include <csignal>

#include "common/error.h"
#include "common/log.h"
#include "ucp/worker.h"

namespace ucxft {
namespace {

FileDescriptor make_alarm() { return FileDescriptor(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)); }

void sleep_until(Time deadline, std::vector<pollfd>& watched) {
  const timespec timeout = to_timespec(std::max(deadline - Clock::now(), Duration{}));
  ppoll(watched.data(), watched.size(), deadline == kNever ? nullptr : &timeout, nullptr);
}

std::atomic<bool> keeper_exists = false;

// Runs after the application's own exit handlers, which may still use their workers.
__attribute__((destructor)) void at_process_exit() {
  if (keeper_exists) {
    Keeper::instance().see_off_workers();
  }
}

}  // namespace

// Never destroyed: a worker may outlive any static object.
Keeper& Keeper::instance() {
  static auto* const keeper = new Keeper;
  return *keeper;
}

Keeper::Keeper() : alarm_(make_alarm()) {
  keeper_exists = true;
  pthread_atfork([] { std::lock(instance().lifetime_, instance().wards_mutex_); },
                 [] {
                   instance().wards_mutex_.unlock();
                   instance().lifetime_.unlock();
                 },
                 [] {
                   // The workers and the thread stay with the parent.
                   Keeper& keeper = instance();
                   for (Worker* worker : keeper.wards_) {
                     worker->status_socket().disown();
                   }
                   keeper.wards_.clear();
                   if (keeper.thread_) {
                     std::construct_at(keeper.thread_.get());
                     keeper.thread_.reset();
                   }
                   keeper.alarm_ = make_alarm();
                   keeper.wards_mutex_.unlock();
                   keeper.lifetime_.unlock();
                 });
}

void Keeper::add(Worker& worker) {
  const std::scoped_lock hold(lifetime_, wards_mutex_);
  if (!thread_) {
    start();
  }
  wards_.push_back(&worker);
  wake();
}

void Keeper::start() {
  if (!alarm_) {
    throw Error(UCS_ERR_IO_ERROR, "there is no file descriptor for the keeper");
  }
  // The thread inherits the mask, so the application's signals never land on it.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const std::unique_ptr<sigset_t, void (*)(sigset_t*)> restore(
      &before, [](sigset_t* mask) { pthread_sigmask(SIG_SETMASK, mask, nullptr); });
  thread_ = std::make_unique<std::thread>([this] { run(); });
  pthread_setname_np(thread_->native_handle(), "ucxft-keeper");
}

void Keeper::remove(Worker& worker) {
  const std::lock_guard lifetime(lifetime_);
  {
    const std::lock_guard hold(wards_mutex_);
    std::erase(wards_, &worker);
  }
  wake();
  if (wards_.empty() && thread_) {
    thread_->join();
    thread_.reset();
  }
}

void Keeper::wake() const { eventfd_write(alarm_.get(), 1); }

void Keeper::see_off_workers() {
  std::vector<Worker*> wards;
  {
    const std::lock_guard hold(wards_mutex_);
    wards = wards_;
  }
  for (Worker* worker : wards) {
    // The keeper's thread goes on serving the other workers, which may be this one's peers.
    remove(*worker);
    worker->handover().try_keep([&] { worker->leave(); });
  }
}

void Keeper::run() {
  std::vector<pollfd> watched;
  for (;;) {
    watched.assign({{alarm_.get(), POLLIN, 0}});
    Time deadline = kNever;
    {
      const std::lock_guard hold(wards_mutex_);
      if (wards_.empty()) {
        return;
      }
      for (Worker* worker : wards_) {
        deadline = std::min(deadline, look_after(*worker, watched));
      }
    }
    sleep_until(deadline, watched);
    if (eventfd_t count = 0; watched[0].revents != 0) {
      eventfd_read(alarm_.get(), &count);
    }
  }
}

Time Keeper::look_after(Worker& worker, std::vector<pollfd>& watched) {
  Handover& handover = worker.handover();
  Watchdog& watchdog = handover.watchdog();
  watchdog.silence();
  watched.push_back({watchdog.fd(), POLLIN, 0});
  const Time now = Clock::now();
  if (!handover.kept() && now < watchdog.due()) {
    // Two threads that put it off at once may have left the timer at the earlier time.
    watchdog.set();
    return kNever;
  }
  Time deadline = kNever;
  const bool kept = handover.try_keep([&] {
    try {
      deadline = worker.keep();
      watched.push_back({worker.fd(), POLLIN, 0});
    } catch (const std::exception& error) {
      UCXFT_ERROR("the keeper cannot drive a worker: %s", error.what());
      deadline = now + kTickPeriod;
    }
  });
  if (!kept) {
    worker.remind_of_tick();
    watchdog.put_off(now + Watchdog::kShortLeash);
  }
  return deadline;
}

}  // namespace ucxft
