#pragma once

#include <span>
#include <string>
#include <string_view>

namespace ucxft {

// A text field from the wire, up to its first NUL, with nothing that could forge a log line.
inline std::string printable(std::span<const char> field) {
  std::string text;
  for (const char c : field) {
    if (c == '\0') {
      break;
    }
    text += c < ' ' || c > '~' || c == '"' ? '?' : c;
  }
  return text;
}

// A card's name stands for each of its ports.
inline bool is_called(const std::string& device, const std::string& name) {
  return device == name || device.starts_with(name + ":");
}

std::string join(const auto& words, std::string_view between = ", ") {
  std::string text;
  for (const std::string& word : words) {
    text.append(text.empty() ? "" : between).append(word);
  }
  return text;
}

// As in "1 host" and "2 hosts".
inline std::string counted(size_t count, const std::string& noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

// A worker's name is HOST:PID.
inline std::string host_of(const std::string& worker) {
  return worker.substr(0, worker.rfind(':'));
}

}  // namespace ucxft
