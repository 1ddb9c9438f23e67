// Launchers have hundreds of options, which change. So this goes by the shape of the words.

#include "launcher_options.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <span>

#include "programs.h"

namespace ucxft::cli {
namespace {

bool takes_a_program(const std::string& option) {
  constexpr std::array kEndings{"exec", "agent", "prolog", "epilog", "file", "debugger"};
  return std::ranges::any_of(kEndings, [&](const char* end) { return option.ends_with(end); });
}

// A bare name may be a value that happens to name a program, as in '-J test'. Then the real
// program is still to come.
bool starts_with_program(std::span<const std::string> words) {
  const auto is_path = [](const std::string& word) { return word.find('/') != std::string::npos; };
  const auto may_be_program = [&](const std::string& word) {
    return !word.starts_with('-') && (is_path(word) || find_program(word));
  };
  return find_program(words.front()) &&
         (is_path(words.front()) ||
          std::none_of(words.begin() + 1, std::ranges::find(words, ":"), may_be_program));
}

// `rest` is not empty.
size_t count_values(const std::string& option, std::span<const std::string> rest) {
  const std::string& next = rest.front();
  const bool has_number =
      option.size() > 2 && std::isdigit(static_cast<unsigned char>(option[2])) != 0;  // -n2
  if (has_number || option.find('=') != std::string::npos || next.starts_with('-') || next == ":") {
    return 0;
  }
  if (option.ends_with("mca")) {
    return 2;
  }
  if (option.ends_with("-env") || option.ends_with("-genv")) {
    return next.find('=') == std::string::npos ? 2 : 1;
  }
  // An option without a value may be followed by the program.
  return starts_with_program(rest) && !takes_a_program(option) ? 0 : 1;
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
      i += i + 1 < command.size() ? count_values(word, std::span(command).subspan(i + 1)) : 0;
    }
  }
  return options;
}

}  // namespace ucxft::cli
