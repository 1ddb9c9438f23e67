#include "ucp/keeper.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include <csignal>

#include "common/error.h"
#include "common/log.h"
#include "ucp/worker.h"

namespace ucxft {
namespace {

// Sleeping long costs the owner a system call when it returns, so short absences do not.
constexpr Duration kStayAwake = std::chrono::milliseconds(20);

FileDescriptor make_alarm() { return FileDescriptor(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)); }

void sleep_until(Time deadline, std::vector<pollfd>& watched) {
  const auto left = std::chrono::nanoseconds(std::max(deadline - Clock::now(), Duration{})).count();
  const timespec timeout{left / std::nano::den, left % std::nano::den};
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
  wards_.push_back({&worker});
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
    std::erase_if(wards_, [&](const Ward& ward) { return ward.worker == &worker; });
  }
  wake();
  if (wards_.empty() && thread_) {
    thread_->join();
    thread_.reset();
  }
}

void Keeper::wake() const { eventfd_write(alarm_.get(), 1); }

void Keeper::see_off_workers() {
  std::vector<Ward> wards;
  {
    const std::lock_guard hold(wards_mutex_);
    wards = wards_;
  }
  for (const Ward& ward : wards) {
    // The keeper's thread goes on serving the other workers, which may be this one's peers.
    remove(*ward.worker);
    ward.worker->handover().try_keep([&] {
      ward.worker->leave();
      return false;
    });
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
      for (Ward& ward : wards_) {
        deadline = std::min(deadline, look_after(ward, Clock::now(), watched));
      }
    }
    sleep_until(deadline, watched);
    if (eventfd_t count = 0; watched[0].revents != 0) {
      eventfd_read(alarm_.get(), &count);
    }
  }
}

Time Keeper::look_after(Ward& ward, Time now, std::vector<pollfd>& watched) {
  Worker& worker = *ward.worker;
  Time deadline = now + kTickPeriod;
  if (!worker.handover().kept()) {
    ward.last_active = now;
    const uint32_t calls = worker.progress_calls();
    if (std::exchange(ward.progress_calls, calls) != calls && !worker.may_be_gathering()) {
      worker.remind_of_tick();
      return deadline;
    }
  }
  worker.handover().try_keep([&] {
    const bool may_sleep = now - ward.last_active >= kStayAwake;
    try {
      const Time wanted = worker.keep();
      deadline = may_sleep ? wanted : std::min(wanted, deadline);
      watched.push_back({worker.fd(), POLLIN, 0});
    } catch (const std::exception& error) {
      UCXFT_ERROR("the keeper cannot drive a worker: %s", error.what());
    }
    return may_sleep;
  });
  return deadline;
}

}  // namespace ucxft
