#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ucxft::cli {

// The exit statuses of env(1), which keep our failures apart from a command's.
inline constexpr int kOwnFailure = 125;
inline constexpr int kCannotExecute = 126;
inline constexpr int kNotFound = 127;

// The folder above this program's.
[[nodiscard]] std::filesystem::path installation();

// Returns only on failure. With exec, signals and the exit status need no relaying.
[[nodiscard]] int become(std::vector<std::string> command);

}  // namespace ucxft::cli
