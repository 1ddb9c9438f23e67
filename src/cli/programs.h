#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace ucxft::cli {

// The exit statuses of env(1), which keep our failures apart from a command's.
inline constexpr int kOwnFailure = 125;
inline constexpr int kCannotExecute = 126;
inline constexpr int kNotFound = 127;

// This program, and the files that are installed with it.
[[nodiscard]] std::filesystem::path own_program();
[[nodiscard]] std::filesystem::path own_library(const std::string& name);
[[nodiscard]] std::filesystem::path own_helper(const std::string& name);

// The executable file that a launcher would take `name` for: in PATH, or else right here.
[[nodiscard]] std::optional<std::filesystem::path> find_program(const std::string& name);

// Returns only on failure. With exec, signals and the exit status need no relaying.
[[nodiscard]] int become(std::vector<std::string> command);

}  // namespace ucxft::cli
