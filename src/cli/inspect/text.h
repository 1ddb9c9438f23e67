#pragma once

#include <algorithm>
#include <cctype>
#include <sstream>
#include <string>
#include <string_view>

#include "ucxft/detail/text.h"

namespace ucxft::inspect {

std::string concat(const auto&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

// An interface's name may hold anything, and our commands are pasted into root's shell.
inline std::string shell_word(const std::string& word) {
  if (std::ranges::all_of(word, [](unsigned char letter) {
        return std::isalnum(letter) != 0 ||
               std::string_view("-_./:=").find(letter) != std::string::npos;
      })) {
    return word;
  }
  std::string quoted = "'";
  for (const char letter : word) {
    quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  }
  return quoted + "'";
}

}  // namespace ucxft::inspect
