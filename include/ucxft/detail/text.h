#pragma once

#include <span>
#include <string>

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

}  // namespace ucxft
