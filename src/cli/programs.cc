#include "programs.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <iostream>

#include "environment.h"

namespace ucxft::cli {

std::filesystem::path own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::filesystem::path own_library(const std::string& name) {
  return (own_program().parent_path() / UCXFT_TO_LIB / name).lexically_normal();
}

std::filesystem::path own_helper(const std::string& name) {
  return (own_program().parent_path() / UCXFT_TO_LIBEXEC / name).lexically_normal();
}

std::optional<std::filesystem::path> find_program(const std::string& name) {
  const bool is_path = name.find('/') != std::string::npos;
  for (const std::filesystem::path folder : split(is_path ? "." : variable("PATH") + ":.", ":")) {
    std::error_code ignored;
    if (is_regular_file(folder / name, ignored) && access((folder / name).c_str(), X_OK) == 0) {
      return folder / name;
    }
  }
  return std::nullopt;
}

int become(std::vector<std::string> command) {
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  execvp(command.front().c_str(), arguments.data());
  const int error = errno;
  std::cerr << "ucxft: cannot run '" << command.front() << "': " << std::strerror(error) << '\n';
  return error == ENOENT ? kNotFound : kCannotExecute;
}

}  // namespace ucxft::cli
