#include "ucp/config/parser.h"

#include "ucp/config/readers.h"

namespace ucxft::config {
namespace {

// A table's name is an optional prefix to those of its fields.
bool has_field(const ucs_config_field_t* fields, std::string_view prefix, std::string_view name) {
  if (!prefix.empty() && name.starts_with(prefix) &&
      has_field(fields, "", name.substr(prefix.size()))) {
    return true;
  }
  for (const ucs_config_field_t* field = fields; field->name != nullptr; ++field) {
    const bool is_table = field->parser.read == ucs_config_sscanf_table;
    if (is_table ? has_field(static_cast<const ucs_config_field_t*>(field->parser.arg), field->name,
                             name)
                 : name == field->name) {
      return true;
    }
  }
  return false;
}

}  // namespace

// Each lambda is generic so that the form which this version lacks is not compiled.

ucs_status_t fill(void* values, size_t size, ucs_config_field_t* fields, const char* prefix) {
  ucs_config_global_list_entry_t table{"ucxft", nullptr, fields, size};
  return [&](auto* entry) {
    if constexpr (requires { ucs_config_parser_fill_opts(values, entry, prefix, 0); }) {
      return ucs_config_parser_fill_opts(values, entry, prefix, 0);
    } else {  // before 1.15
      return ucs_config_parser_fill_opts(values, entry->table, prefix, nullptr, 0);
    }
  }(&table);
}

ucs_status_t set_value(void* values, ucs_config_field_t* fields, const char* name,
                       const char* value) {
  return [&](auto* table) {
    if constexpr (requires { ucs_config_parser_set_value(values, table, nullptr, name, value); }) {
      return ucs_config_parser_set_value(values, table, nullptr, name, value);
    } else {  // before 1.17
      return ucs_config_parser_set_value(values, table, name, value);
    }
  }(fields);
}

void print_values(FILE* stream, const char* title, const void* values, ucs_config_field_t* fields,
                  const char* table_prefix, ucs_config_print_flags_t flags) {
  [&](auto... common) {
    if constexpr (requires { ucs_config_parser_print_opts(common..., nullptr); }) {
      ucs_config_parser_print_opts(common..., nullptr);
    } else {  // before 1.19 it had no filter
      ucs_config_parser_print_opts(common...);
    }
  }(stream, title, values, fields, table_prefix, UCS_DEFAULT_ENV_PREFIX, flags);
}

// UCS can tell this itself only from 1.20.
bool stock_has_setting(std::string_view name) {
  const ucs_config_global_list_entry_t* entry = nullptr;
  ucs_list_for_each(entry, &ucs_config_global_list, list) {
    if (entry->table != nullptr &&
        has_field(entry->table, entry->prefix != nullptr ? entry->prefix : "", name)) {
      return true;
    }
  }
  return false;
}

ucs_config_parser_t device_list() {
#ifdef UCS_CONFIG_TYPE_ALLOW_LIST_WITH_RANGES
  return reading(listed<ucs_config_sscanf_allow_list_with_ranges>,
                 UCS_CONFIG_TYPE_ALLOW_LIST_WITH_RANGES);
#else
  return reading(listed<ucs_config_sscanf_allow_list>, UCS_CONFIG_TYPE_ALLOW_LIST);
#endif
}

bool is_cut_short(const ucs_config_allow_list_t& list) {
  return [](const auto& array) {
    if constexpr (requires { array.truncated; }) {
      return array.truncated != 0;
    } else {  // before 1.22 a full list is all that shows
      return array.count == UCS_CONFIG_ARRAY_MAX;
    }
  }(list.array);
}

}  // namespace ucxft::config
