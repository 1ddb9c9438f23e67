#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <string>
#include <vector>

namespace ucxft::cli {

// What the chosen subcommand does; its callback sets it. Returns the exit status, or throws.
using Action = std::function<int()>;

// `passed_on` is the end of the command line, which the parser never sees and so cannot alter.
void add_run(CLI::App& app, Action& action, const std::vector<std::string>& passed_on);
void add_inspections(CLI::App& app, Action& action, const std::vector<std::string>& passed_on);
void add_status(CLI::App& app, Action& action);
void add_drain(CLI::App& app, Action& action);
void add_selftest(CLI::App& app, Action& action);

}  // namespace ucxft::cli
