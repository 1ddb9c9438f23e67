#include "environment.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <system_error>

namespace ucxft::cli {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

void set_variable(const char* name, const std::string& value) {
  if (setenv(name, value.c_str(), 1) != 0) {
    throw std::system_error(errno, std::generic_category(), std::string("cannot set ") + name);
  }
}

void set_default(const char* name, const std::string& value) {
  if (std::getenv(name) == nullptr) {
    set_variable(name, value);
  }
}

std::vector<std::string> variables_like(const std::vector<std::string>& patterns) {
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    if (std::ranges::any_of(patterns, [&](const std::string& pattern) {
          return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
        })) {
      names.push_back(name);
    }
  }
  return names;
}

std::vector<std::string> split(const std::string& list, std::string_view separators) {
  std::vector<std::string> items;
  for (size_t start = 0; start < list.size();) {
    const size_t end = std::min(list.find_first_of(separators, start), list.size());
    if (end > start) {
      items.push_back(list.substr(start, end - start));
    }
    start = end + 1;
  }
  return items;
}

std::string with_item(const std::string& list, const std::string& item, char separator) {
  if (std::ranges::count(split(list, {&separator, 1}), item) != 0) {
    return list;
  }
  return list.empty() ? item : list + separator + item;
}

}  // namespace ucxft::cli
