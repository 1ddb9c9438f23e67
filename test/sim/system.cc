// All that the product asks of the machine, replaced at link time.

#include <malloc.h>
#include <poll.h>
#include <sys/utsname.h>

#include <climits>

#include "common/random.h"
#include "sim/process.h"
#include "ucp/keeper.h"
#include "ucp/monitor/status_socket.h"
#include "ucp/monitor/summary.h"
#include "ucp/transports.h"

using ucxft::sim::Heap;
using ucxft::sim::Process;

namespace ucxft {

uint64_t random_u64() { return sim::dice().next(); }
uint64_t network_host_id() { return Process::running().number + 1; }
Placement locate_interface(const std::filesystem::path& /*entry*/) { return {}; }

std::vector<std::unique_ptr<Device>> open_selected_devices(const Config& /*config*/) {
  return Process::running().open_devices();
}

// Process::take_turn does the keeper's work.
Keeper::Keeper() = default;
Keeper& Keeper::instance() {
  static Keeper keeper;
  return keeper;
}
void Keeper::add(Worker& /*worker*/) {}
void Keeper::remove(Worker& /*worker*/) {}
void Keeper::wake() const {}

// No operator watches.
monitor::StatusSocket::StatusSocket(Worker& worker) : worker_(worker) {}
monitor::StatusSocket::~StatusSocket() { static_cast<void>(worker_); }
unsigned monitor::StatusSocket::on_ready(uint32_t /*events*/) { return 0; }
void monitor::add_to_summary(const std::string& /*host*/, const Event& /*failover*/) {}

}  // namespace ucxft

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses the names.
extern "C" {

int64_t __wrap__ZNSt6chrono3_V212steady_clock3nowEv() {  // std::chrono::steady_clock::now
  return ucxft::sim::now().time_since_epoch().count();
}

// No process has a descriptor with so high a number.
int __wrap_epoll_create1(int /*flags*/) { return INT_MAX; }
int __wrap_timerfd_create(int /*clock*/, int /*flags*/) { return INT_MAX; }

int __wrap_epoll_wait(int /*fd*/, epoll_event* /*events*/, int /*most*/, int /*timeout*/) {
  return 0;
}
int __wrap_timerfd_settime(int /*fd*/, int /*flags*/, const itimerspec* /*to*/,
                           itimerspec* /*old*/) {
  return 0;
}
int __wrap_poll(pollfd* /*fds*/, nfds_t /*count*/, int milliseconds) {
  Process::running().sleep(std::chrono::milliseconds(milliseconds));
  return 0;
}
void __wrap_ucs_log_flush() {}

int __wrap_uname(utsname* system) {
  snprintf(system->nodename, sizeof(system->nodename),
           ucxft::sim::World::tracing ? "h%u" : "compute-node-%04u", Process::running().number);
  return 0;
}
pid_t __wrap_getpid() { return 1; }
}
// NOLINTEND(bugprone-reserved-identifier)

void* operator new(size_t size) {
  void* block = malloc(size);
  if (block == nullptr) {
    throw std::bad_alloc();
  }
  Heap::in_use += malloc_usable_size(block);
  Heap::peak = std::max(Heap::peak, Heap::in_use);
  return block;
}

void operator delete(void* block) noexcept {
  Heap::in_use -= malloc_usable_size(block);
  free(block);
}

// AddressSanitizer's own forms of these would not come to the two above.
void* operator new[](size_t size) { return operator new(size); }
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return operator new(size);
}
void operator delete[](void* block) noexcept { operator delete(block); }
void operator delete(void* block, size_t /*size*/) noexcept { operator delete(block); }
void operator delete[](void* block, size_t /*size*/) noexcept { operator delete(block); }
