#pragma once

// UCS's parser, with one form for each call that differs between versions of UCX.

#include <ucs/config/parser.h>

#include <cstdio>
#include <string_view>

namespace ucxft::config {

// Reads the environment and ucx.conf into `values`.
[[nodiscard]] ucs_status_t fill(void* values, size_t size, ucs_config_field_t* fields,
                                const char* prefix);

[[nodiscard]] ucs_status_t set_value(void* values, ucs_config_field_t* fields, const char* name,
                                     const char* value);

void print_values(FILE* stream, const char* title, const void* values, ucs_config_field_t* fields,
                  const char* table_prefix, ucs_config_print_flags_t flags);

// Whether a part of stock UCX that is loaded has this setting.
[[nodiscard]] bool stock_has_setting(std::string_view name);

// A list of devices. From UCX 1.22 it takes ranges, as in mlx5_[0-3].
[[nodiscard]] ucs_config_parser_t device_list();

// Whether the parser may have dropped names from the list's end.
[[nodiscard]] bool is_cut_short(const ucs_config_allow_list_t& list);

}  // namespace ucxft::config
