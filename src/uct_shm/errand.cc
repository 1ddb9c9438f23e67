#include "uct_shm/errand.h"

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <string>
#include <utility>

namespace ucxft::shm {
namespace {

// Neither a signal nor a debugger stops a thread in the middle of its write.
bool is_stopped_or_dead(pid_t thread) {
  std::string line;
  // The /proc of another namespace would show a stranger.
  if (std::error_code error;
      std::filesystem::read_symlink("/proc/self", error) == std::to_string(getpid())) {
    std::getline(std::ifstream("/proc/" + std::to_string(thread) + "/stat"), line, '\0');
  }
  const size_t name_end = line.rfind(") ");
  if (name_end == std::string::npos) {
    return kill(thread, 0) != 0 && errno == ESRCH;
  }
  return line.find_first_of("TtZX", name_end) == name_end + 2;
}

}  // namespace

bool ErrandState::open(const Errand& errand, MutableBytes to) {
  if (word_.load(std::memory_order_acquire) % 4 == kTaken) {
    return false;
  }
  to_ = {to.data(), to.size()};
  word_.store(word(errand, kOpen), std::memory_order_release);
  return true;
}

ErrandState::Stage ErrandState::close(const Errand& errand) {
  uint64_t seen = word_.load(std::memory_order_acquire);
  if (seen == word(errand, kOpen)) {
    word_.compare_exchange_strong(seen, word(errand, kOurs));
  }
  return seen == word(errand, kTaken) ? kTaken : seen == word(errand, kDone) ? kDone : kOurs;
}

bool ErrandState::revoke() {
  std::atomic_ref(to_.iov_len).store(0);
  return is_stopped_or_dead(helper_);
}

bool ErrandState::take(const Errand& errand) {
  helper_ = gettid();
  uint64_t open = word(errand, kOpen);
  return word_.compare_exchange_strong(open, word(errand, kTaken));
}

void ErrandState::run(const Errand& errand) {
  const iovec from{reinterpret_cast<void*>(errand.from), errand.length};
  const ssize_t written =
      process_vm_writev(static_cast<pid_t>(errand.process), &from, 1, &to_, 1, 0);
  word_.store(word(errand, std::cmp_equal(written, errand.length) ? kDone : kOurs),
              std::memory_order_release);
}

}  // namespace ucxft::shm
