#pragma once

#include <optional>
#include <string>

namespace ucxft {

// Which job this process belongs to, by its launcher's variables.
struct Job {
  std::string id;  // empty without a launcher. With MPICH's it holds for this host only
  std::optional<unsigned> rank;

  static Job of_this_process();
};

}  // namespace ucxft
