#pragma once

#include <poll.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "common/clock.h"
#include "ucxft/detail/file_descriptor.h"

namespace ucxft {

class Worker;

// The one thread of a process that drives workers whose owners are not driving them. An
// application may compute for an hour after a send that we reported complete.
class Keeper {
 public:
  static Keeper& instance();

  // Throws Error.
  void add(Worker& worker);
  void remove(Worker& worker);

  // Safe in a signal handler.
  void wake() const;

  // At exit: workers that were never destroyed still deliver their data and say goodbye.
  void see_off_workers();

 private:
  Keeper();
  void start();
  void run();
  static Time look_after(Worker& worker, std::vector<pollfd>& watched);

  std::mutex lifetime_;  // held while the thread starts or stops
  std::mutex wards_mutex_;
  std::vector<Worker*> wards_;
  FileDescriptor alarm_;
  std::unique_ptr<std::thread> thread_;
};

}  // namespace ucxft
