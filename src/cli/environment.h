#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ucxft::cli {

// The value of an environment variable; empty if it is not set.
std::string variable(const char* name);
void set_variable(const char* name, const std::string& value);
void set_default(const char* name, const std::string& value);

// The names of the variables that are set and match one of the shell's `patterns`.
std::vector<std::string> variables_like(const std::vector<std::string>& patterns);

// Any of `separators` divides the items. Empty ones are left out.
std::vector<std::string> split(const std::string& list, std::string_view separators);

// `list` with `item` at its end, unless it has it.
std::string with_item(const std::string& list, const std::string& item, char separator);

}  // namespace ucxft::cli
