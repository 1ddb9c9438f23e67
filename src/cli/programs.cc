#include "programs.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <iostream>

namespace ucxft::cli {

std::filesystem::path installation() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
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
