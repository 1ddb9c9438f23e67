#include "ucp/config/readers.h"

#include <charconv>
#include <cstring>
#include <map>
#include <optional>

#include "common/settings.h"
#include "ucxft/detail/required_paths.h"

namespace ucxft::config {
namespace {

constexpr Duration kForever = std::chrono::hours(24 * 365 * 10);

// A number times its unit. UCS's readers take "5min" for five of something else, "1.5m" for one
// byte, and overflow without a word.
std::optional<double> read_quantity(const char* text, const std::map<std::string, double>& units) {
  char* end = nullptr;
  const double number = std::strtod(text, &end);
  const auto unit = units.find(end);
  return end != text && unit != units.end() ? std::optional(number * unit->second) : std::nullopt;
}

}  // namespace

int read_size(const char* text, void* value, const void* /*argument*/) {
  static const auto units = [] {
    std::map<std::string, double> all{{"", 1}, {"b", 1}};
    for (double size = 1024; const std::string prefix : {"k", "m", "g", "t"}) {
      all[prefix] = all[prefix + "b"] = all[prefix + "ib"] = size;
      size *= 1024;
    }
    return all;
  }();
  if (std::isdigit(static_cast<unsigned char>(*text)) == 0) {
    return ucs_config_sscanf_memunits(text, value, nullptr);
  }
  const auto size = read_quantity(text, units);
  if (!size || *size >= 0x1p63) {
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

int read_time(const char* text, void* value, const void* /*argument*/) {
  static const std::map<std::string, double> units{{"", 1},      {"s", 1},     {"sec", 1},
                                                   {"ms", 1e-3}, {"us", 1e-6}, {"ns", 1e-9},
                                                   {"m", 60},    {"min", 60},  {"h", 3600}};
  const auto seconds = read_quantity(text, units);
  if (!seconds || !(*seconds > 0)) {
    return 0;
  }
  *static_cast<double*>(value) = *seconds;
  return 1;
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
