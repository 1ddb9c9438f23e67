// Launchers have hundreds of options, which change. So this goes by the shape of the words.

#include "launcher_options.h"

#include <algorithm>
#include <array>

#include "programs.h"

namespace ucxft::cli {
namespace {

bool takes_a_program(const std::string& option) {
  constexpr std::array kEndings{"exec", "agent", "prolog", "epilog", "file", "debugger"};
  return std::ranges::any_of(kEndings, [&](const char* end) { return option.ends_with(end); });
}

size_t count_values(const std::string& option, const std::string& next) {
  if (option.find('=') != std::string::npos || next.starts_with('-')) {
    return 0;
  }
  if (option.ends_with("mca")) {
    return 2;
  }
  if (option.ends_with("-env") || option.ends_with("-genv")) {
    return next.find('=') == std::string::npos ? 2 : 1;
  }
  // An option without a value may be followed by the program. If that is a bare name, it passes for
  // a value, and its arguments for options up to the next bare word.
  const bool is_program = next.find('/') != std::string::npos && find_program(next);
  return is_program && !takes_a_program(option) ? 0 : 1;
}

}  // namespace

std::vector<size_t> launcher_options(const std::vector<std::string>& command) {
  std::vector<size_t> options;
  bool in_program = false;
  for (size_t i = 1; i < command.size(); ++i) {
    const std::string& word = command[i];
    if (word == ":") {
      in_program = false;
    } else if (in_program || word == "--" || !word.starts_with('-')) {
      in_program = true;
    } else {
      options.push_back(i);
      i += i + 1 < command.size() ? count_values(word, command[i + 1]) : 0;
    }
  }
  return options;
}

}  // namespace ucxft::cli
