#pragma once

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>

namespace softnic {

// A card takes none of the application's signals, so its threads start with all of them blocked,
// except those of a bad memory access, which deserve the application's backtrace.
template <class Body>
std::jthread start_thread(const char* name, Body body) {
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGSEGV);
  sigdelset(&blocked, SIGBUS);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  std::jthread thread(std::move(body));
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_setname_np(thread.native_handle(), name);
  return thread;
}

}  // namespace softnic
