#include "ucp/drill.h"

#include <atomic>
#include <csignal>

#include "common/error.h"
#include "ucp/keeper.h"

namespace ucxft::drill {
namespace {

std::atomic<unsigned> drills = 0;

void on_signal(int /*signal*/) {
  const int interrupted_errno = errno;
  ++drills;
  Keeper::instance().wake();
  errno = interrupted_errno;
}

}  // namespace

void listen_for(int signal) {
  Keeper::instance();
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  if (sigaction(signal, &action, nullptr) != 0) {
    throw Error(UCS_ERR_INVALID_PARAM, "UCX_FAILOVER_DRILL_SIGNAL: " + errno_text());
  }
}

unsigned count() { return drills; }

}  // namespace ucxft::drill
