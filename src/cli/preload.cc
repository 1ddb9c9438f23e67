#include "preload.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string_view>

#include "environment.h"
#include "programs.h"

namespace ucxft::cli {
namespace {

// Last, because sanitizer runtimes and profilers that wrap UCP have to come before it.
std::string with_library(const std::string& libraries, const std::string& library) {
  return with_item(libraries, library, ": ");
}

bool is_launcher(const std::string& program) {
  static constexpr std::array<std::string_view, 5> kLaunchers = {"mpirun", "mpiexec", "oshrun",
                                                                 "shmemrun", "prterun"};
  // The stem, since there are mpirun.openmpi and mpiexec.hydra.
  return std::ranges::count(kLaunchers, std::filesystem::path(program).stem().string()) != 0;
}

}  // namespace

std::string find_library() {
  std::string library = installation() / "lib" / "libucxft.so";
  // In either case the loader would only warn, and the job would run on stock UCX.
  if (access(library.c_str(), R_OK) != 0) {
    throw std::runtime_error("cannot read the library " + library + ": build or install it");
  }
  if (library.find_first_of(": ") != std::string::npos) {
    throw std::runtime_error("LD_PRELOAD cannot name a path with a space or a colon: " + library);
  }
  return library;
}

void preload(const std::string& library, std::vector<std::string>& command) {
  set_variable("LD_PRELOAD", with_library(variable("LD_PRELOAD"), library));
  if (!is_launcher(command.front())) {
    return;
  }
  const std::string assignment = "LD_PRELOAD=";
  for (size_t i = 2; i < command.size(); ++i) {
    const bool is_mpich_option = command[i - 1] == "-genv" || command[i - 1] == "-env";
    if ((is_mpich_option || command[i - 1] == "-x") && command[i].starts_with(assignment)) {
      command[i] = assignment + with_library(command[i].substr(assignment.size()), library);
    } else if (is_mpich_option && command[i] == "LD_PRELOAD" && i + 1 < command.size()) {
      command[i + 1] = with_library(command[i + 1], library);
    }
  }
}

}  // namespace ucxft::cli
