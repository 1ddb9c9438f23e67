#pragma once

// UCX_FAILOVER_REQUIRE_PATHS, as the command, the preload and the library all read it. It needs
// libc alone.

#include <strings.h>

#include <charconv>
#include <optional>
#include <string_view>

namespace ucxft {

inline constexpr const char* kRequiredPathsVariable = "UCX_FAILOVER_REQUIRE_PATHS";
inline constexpr unsigned kMostPaths = 16;

// A decimal number up to kMostPaths. Blank and "auto" are 0.
inline std::optional<unsigned> read_required_paths(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  const size_t start = text.find_first_not_of(kBlanks);
  if (start == std::string_view::npos) {
    return 0;
  }
  const std::string_view word(&text[start], text.find_last_not_of(kBlanks) + 1 - start);
  if (word.size() == 4 && strncasecmp(word.data(), "auto", word.size()) == 0) {
    return 0;
  }
  unsigned count = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), count);
  return error == std::errc() && end == word.end() && count <= kMostPaths ? std::optional(count)
                                                                          : std::nullopt;
}

}  // namespace ucxft
