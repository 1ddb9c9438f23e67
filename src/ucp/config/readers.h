#pragma once

// Readers for UCS's parser that take settings as people type them. Each returns 0 to refuse.

#include <ucs/config/parser.h>
#include <ucs/sys/string.h>

#include <algorithm>
#include <string>

#include "common/clock.h"
#include "ucp/protection/newer_symbols.h"

namespace ucxft::config {

using Reader = int (*)(const char* text, void* value, const void* argument);

inline int keep_case(int c) { return c; }

// People type "Token" and "rail0, rail1", which UCS's readers refuse or misread.
template <Reader read, int (*change_case)(int) = tolower>
int tidied(const char* text, void* value, const void* argument) {
  std::string tidy = text;
  std::erase_if(tidy, [](unsigned char c) { return std::isspace(c); });
  std::ranges::transform(tidy, tidy.begin(), [](unsigned char c) { return change_case(c); });
  return tidy.starts_with('-') ? 0 : read(tidy.c_str(), value, argument);
}

// The same for a list of names, which spaces may separate. "all" is no name, and has no case.
[[nodiscard]] std::string with_commas(const std::string& names);

template <Reader read, int (*change_case)(int) = keep_case>
int listed(const char* text, void* value, const void* argument) {
  return tidied<read, change_case>(with_commas(text).c_str(), value, argument);
}

// One size, or as in UCX "intra:8k,inter:64k", within and between hosts.
struct Thresholds {
  size_t intra;
  size_t inter;
};
[[nodiscard]] ucs_config_parser_t thresholds();

[[nodiscard]] ucs_config_parser_t positive_time();
[[nodiscard]] ucs_config_parser_t signal_number();

int read_size(const char* text, void* value, const void* argument);
int read_index(const char* text, void* value, const void* argument);

// "auto", or an unsigned long up to `most`.
template <unsigned long most>
int read_up_to(const char* text, void* value, const void* argument) {
  const auto& number = *static_cast<const unsigned long*>(value);
  return read_index(text, value, argument) != 0 && (number <= most || number == UCS_ULUNITS_AUTO);
}

// "auto", or a P_Key in hexadecimal, as an unsigned.
int read_partition(const char* text, void* value, const void* argument);

// As an unsigned.
int read_paths(const char* text, void* value, const void* argument);

// "0", a port, or two with a dash between them, as a ucs_range_spec_t.
int read_ports(const char* text, void* value, const void* argument);

inline ucs_config_parser_t reading(Reader read, ucs_config_parser_t parser) {
  parser.read = read;
  return parser;
}

[[nodiscard]] Duration to_duration(double seconds);

}  // namespace ucxft::config
