#pragma once

// The library, as any program that links it sees it.

#include <ucxft/ucxft.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "records.h"

namespace ucxft::inspect {

// From now on the library's warnings and errors are kept and not printed. Returns those since the
// last call.
std::vector<std::string> take_log();

// The UCX_* settings in force, by their names without the prefix. Throws std::runtime_error.
std::map<std::string, std::string> read_settings();

// A context and its one worker.
class Worker {
 public:
  // On the rails that the settings select, or on `only`. Throws std::runtime_error.
  explicit Worker(const Rail* only = nullptr);

  [[nodiscard]] ucp_worker_h get() const { return worker_.get(); }
  [[nodiscard]] std::vector<Rail> rails() const;
  [[nodiscard]] std::string address() const;

 private:
  std::unique_ptr<ucp_context, decltype(&ucp_cleanup)> context_{nullptr, ucp_cleanup};
  std::unique_ptr<ucp_worker, decltype(&ucp_worker_destroy)> worker_{nullptr, ucp_worker_destroy};
};

}  // namespace ucxft::inspect
