#pragma once

#include <CLI/CLI.hpp>
#include <map>
#include <sstream>
#include <string>

namespace ucxft::cli {

// An option such as "2", "2s" or "500 ms".
inline CLI::Option* add_seconds(CLI::App& command, const std::string& name, double& seconds,
                                const std::string& description, double least, double most) {
  const auto check = [least, most](const std::string& text) {
    const double value = std::strtod(text.c_str(), nullptr);
    std::ostringstream refusal;
    refusal << "takes " << least << " to " << most << " seconds, not '" << text << "'";
    // The comparison is false for a NaN too.
    return value >= least && value <= most ? "" : refusal.str();
  };
  const std::map<std::string, double> units{{"ms", 1e-3}, {"s", 1},    {"sec", 1},
                                            {"m", 60},    {"min", 60}, {"h", 3600}};
  return command.add_option(name, seconds, description)
      ->transform(CLI::AsNumberWithUnit(units).description(""))
      ->check(check)
      ->type_name("SECONDS")
      ->capture_default_str()
      ->take_last();
}

}  // namespace ucxft::cli
