#include "ucp/config/readers.h"

#include <array>
#include <charconv>
#include <clocale>
#include <cmath>
#include <csignal>
#include <cstring>
#include <map>
#include <optional>
#include <sstream>
#include <utility>

#include "common/settings.h"
#include "ucxft/detail/required_paths.h"

namespace ucxft::config {
namespace {

constexpr Duration kForever = std::chrono::hours(24 * 365 * 10);

// A number times its unit. UCS's readers take "5min" for five of something else, "1.5m" for one
// byte, and overflow without a word.
std::optional<double> read_quantity(const char* text, const std::map<std::string, double>& units) {
  char* end = nullptr;
  static const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);  // the program's may differ
  const double number = strtod_l(text, &end, plain);
  const auto unit = units.find(end);
  return end != text && unit != units.end() ? std::optional(number * unit->second) : std::nullopt;
}

int read_time(const char* text, void* value, const void* /*argument*/) {
  static const std::map<std::string, double> units{
      {"", 1},        {"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3},    {"s", 1},    {"sec", 1},
      {"seconds", 1}, {"m", 60},    {"min", 60},  {"minutes", 60}, {"h", 3600}, {"hours", 3600}};
  const auto seconds = read_quantity(text, units);
  if (!seconds || !(*seconds > 0)) {
    return 0;
  }
  *static_cast<double*>(value) = *seconds;
  return 1;
}

int read_signal(const char* text, void* value, const void* /*argument*/) {
  return ucs_config_sscanf_signo(text, value, nullptr) != 0 &&
         std::cmp_less_equal(*static_cast<unsigned*>(value), SIGRTMAX);
}

int read_thresholds(const char* text, void* value, const void* /*argument*/) {
  std::map<std::string, size_t> sizes;
  std::istringstream parts(text);
  for (std::string part; std::getline(parts, part, ',');) {
    const size_t key_end = part.find(':') + 1;
    const std::string key = part.substr(0, key_end);
    if ((!key.empty() && key != "intra:" && key != "inter:") || sizes.contains(key) ||
        read_size(&part[key_end], &sizes[key], nullptr) == 0) {
      return 0;
    }
  }
  if (sizes.empty()) {
    return 0;
  }
  const size_t either = sizes.try_emplace("", UCS_MEMUNITS_AUTO).first->second;
  *static_cast<Thresholds*>(value) = {sizes.try_emplace("intra:", either).first->second,
                                      sizes.try_emplace("inter:", either).first->second};
  return 1;
}

std::string size_text(size_t size) {
  std::array<char, 32> text{};
  ucs_config_sprintf_memunits(text.data(), text.size(), &size, nullptr);
  return text.data();
}

int write_thresholds(char* buffer, size_t room, const void* value, const void* /*argument*/) {
  const auto [intra, inter] = *static_cast<const Thresholds*>(value);
  const std::string text = intra == inter
                               ? size_text(intra)
                               : "intra:" + size_text(intra) + ",inter:" + size_text(inter);
  return std::snprintf(buffer, room, "%s", text.c_str());
}

}  // namespace

std::string with_commas(const std::string& names) {
  const auto is_of_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == ']'; };
  std::string list;
  std::istringstream words(names);
  for (std::string word; words >> word; list += word) {
    if (!list.empty() && is_of_name(list.back()) && word[0] != ']' && is_of_name(word[0])) {
      list += ',';
    }
  }
  return strcasecmp(list.c_str(), "all") == 0 ? "all" : list;
}

ucs_config_parser_t thresholds() {
  ucs_config_parser_t parser = reading(tidied<read_thresholds>, UCS_CONFIG_TYPE_MEMUNITS);
  parser.write = write_thresholds;
  parser.clone = [](const void* from, void* to, const void* /*argument*/) {
    std::memcpy(to, from, sizeof(Thresholds));
    return UCS_OK;
  };
  return parser;
}

ucs_config_parser_t positive_time() {
  ucs_config_parser_t parser = reading(tidied<read_time>, UCS_CONFIG_TYPE_TIME);
  parser.arg = "a time above 0, such as 500ms, 30s, 5m or 1h, or inf";
  return parser;
}

// UCS takes any number, and would print it from a short table of names.
ucs_config_parser_t signal_number() {
  ucs_config_parser_t parser = reading(tidied<read_signal, toupper>, UCS_CONFIG_TYPE_SIGNO);
  parser.write = ucs_config_sprintf_uint;
  return parser;
}

int read_size(const char* text, void* value, const void* /*argument*/) {
  static const auto units = [] {
    std::map<std::string, double> all{{"", 1}, {"b", 1}};
    for (double size = 1024; const std::string prefix : {"k", "m", "g", "t"}) {
      all[prefix] = all[prefix + "b"] = all[prefix + "ib"] = size;
      size *= 1024;
    }
    return all;
  }();
  if (std::isalpha(static_cast<unsigned char>(*text)) != 0) {
    return ucs_config_sscanf_memunits(text, value, nullptr);
  }
  const auto size = read_quantity(text, units);
  if (!size || std::isnan(*size) || *size < 0 || *size >= 0x1p63) {
    return 0;
  }
  *static_cast<size_t*>(value) = static_cast<size_t>(*size);
  return 1;
}

int read_index(const char* text, void* value, const void* /*argument*/) {
  const bool is_number = std::isdigit(static_cast<unsigned char>(*text)) != 0;
  return is_number && !read_quantity(text, {{"", 1}})
             ? 0
             : ucs_config_sscanf_ulunits(text, value, nullptr);
}

// Tools print a P_Key with its membership bit, and that is what people copy.
int read_partition(const char* text, void* value, const void* /*argument*/) {
  if (text == std::string_view("auto")) {
    *static_cast<unsigned*>(value) = UCS_HEXUNITS_AUTO;
    return 1;
  }
  char* end = nullptr;
  const unsigned long pkey = std::strtoul(text, &end, 16);
  const unsigned partition = pkey & RcSettings::kPartitionMask;
  *static_cast<unsigned*>(value) = partition;
  // Without the 0x, nobody can tell whether 10 is ten.
  return std::string_view(text).starts_with("0x") && *end == '\0' && pkey <= UINT16_MAX &&
         partition != 0;
}

int read_paths(const char* text, void* value, const void* /*argument*/) {
  const std::optional<unsigned> count = read_required_paths(text);
  *static_cast<unsigned*>(value) = count.value_or(0);
  return count.has_value();
}

// UCS's reader takes "5000:6000" for 5000 alone.
int read_ports(const char* text, void* value, const void* /*argument*/) {
  const char* end = text + std::strlen(text);
  uint16_t first = 0;
  std::from_chars_result read = std::from_chars(text, end, first);
  uint16_t last = first;
  if (read.ec == std::errc() && *read.ptr == '-') {
    read = std::from_chars(read.ptr + 1, end, last);
  }
  *static_cast<ucs_range_spec_t*>(value) = {first, last};
  return read.ec == std::errc() && read.ptr == end && first <= last && (first != 0 || last == 0);
}

Duration to_duration(double seconds) {
  const std::chrono::duration<double> wanted(seconds);
  return wanted < kForever ? std::chrono::duration_cast<Duration>(wanted) : kForever;
}

}  // namespace ucxft::config
