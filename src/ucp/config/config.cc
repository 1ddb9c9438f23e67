#include "ucp/config/config.h"

#include <ucs/config/global_opts.h>
#include <ucs/sys/string.h>

#include <algorithm>
#include <array>
#include <climits>
#include <filesystem>

#include "common/error.h"
#include "common/log.h"
#include "ucp/config/parser.h"
#include "ucp/config/readers.h"

namespace ucxft {
namespace {

using namespace config;
using Values = Config::Values;

ucs_config_field_t* table() {
  static std::array<const char*, 4> modes{"auto", "sw", "token", nullptr};
  static const auto time = positive_time();
  static auto fields = std::to_array<ucs_config_field_t>({
      {"TLS", "all", "The transports to use.", offsetof(Values, tls),
       reading(listed<ucs_config_sscanf_allow_list, tolower>, UCS_CONFIG_TYPE_ALLOW_LIST)},
      {"NET_DEVICES", "all", "The network devices to use.", offsetof(Values, net_devices),
       device_list()},
      {"FAILOVER_MODE", "auto", "How an mlx5 lane learns what was delivered.",
       offsetof(Values, failover_mode),
       reading(tidied<ucs_config_sscanf_enum>,
               UCS_CONFIG_TYPE_ENUM(static_cast<void*>(modes.data())))},
      {"FAILOVER_TIMEOUT", "10m", "How long to wait when no path reaches a peer.",
       offsetof(Values, failover_timeout), time},
      {"FAILOVER_SUSPECT", "3ms", "How long a busy lane may stand still before it is suspected.",
       offsetof(Values, failover_suspect), time},
      {"FAILOVER_LINGER", "10s", "How long a departing worker waits for acknowledgements.",
       offsetof(Values, failover_linger), time},
      {"FAILOVER_DRILL_SIGNAL", "0", "The signal on which each worker breaks its busiest lane.",
       offsetof(Values, drill_signal), signal_number()},
      {"FAILOVER_BACKUP", "", "Devices that carry traffic only while no other can.",
       offsetof(Values, backup),
       reading(listed<ucs_config_sscanf_array>, UCS_CONFIG_TYPE_STRING_ARRAY)},
      {"FAILOVER_REQUIRE_PATHS", "0",
       "A job with fewer paths between two hosts fails at its start.",
       offsetof(Values, required_paths), reading(read_paths, UCS_CONFIG_TYPE_UINT)},
      {"TCP_PORT_RANGE", "0", "The TCP and UDP ports to listen on. With 0 the kernel chooses.",
       offsetof(Values, tcp_ports), reading(tidied<read_ports>, UCS_CONFIG_TYPE_RANGE_SPEC)},
      {"RNDV_THRESH", "auto", "Messages of this size and more go by rendezvous.",
       offsetof(Values, rndv_thresh), thresholds()},
      {"MAX_UNEXPECTED", "256m", "Unexpected bytes beyond which senders use rendezvous.",
       offsetof(Values, max_unexpected), reading(tidied<read_size>, UCS_CONFIG_TYPE_MEMUNITS)},
      {"IB_INDIRECT_ATOMIC", "n", "Rules out tokens, as in UCX.", offsetof(Values, indirect_atomic),
       reading(tidied<ucs_config_sscanf_bool>, UCS_CONFIG_TYPE_BOOL)},
      {"IB_GID_INDEX", "auto", "The GID that RDMA ports use.", offsetof(Values, gid_index),
       reading(tidied<read_index>, UCS_CONFIG_TYPE_ULUNITS)},
      {"RC_MLX5_", "", nullptr, offsetof(Values, rc_mlx5), rc_table()},
      {"RC_VERBS_", "", nullptr, offsetof(Values, rc_verbs), rc_table()},
      {},
  });
  return fields.data();
}

NameList to_names(const ucs_config_allow_list_t& list, const std::string& setting) {
  if (list.mode == UCS_CONFIG_ALLOW_LIST_ALLOW_ALL) {
    return {};
  }
  if (is_cut_short(list)) {
    throw Error(UCS_ERR_INVALID_PARAM, setting + " has too many names: UCX stops reading at " +
                                           std::to_string(list.array.count));
  }
  return {list.mode, {list.array.names, list.array.names + list.array.count}};
}

}  // namespace

Config::Config(const char* prefix, const char* file) : prefix_(UCS_DEFAULT_ENV_PREFIX) {
  if (prefix != nullptr && *prefix != '\0') {
    prefix_ = prefix + ("_" + prefix_);
  }
  if (file != nullptr) {
    const auto path = std::filesystem::absolute(file);
    ucs_config_parse_config_file(path.parent_path().c_str(), path.filename().c_str(), 1);
  }
  const ucs_status_t status = fill(&values_, sizeof(values_), table(), prefix_.c_str());
  if (status != UCS_OK) {
    throw Error(status, "a UCX_* setting is invalid; the line above names it");
  }
}

Config::~Config() { ucs_config_parser_release_opts(&values_, table()); }

void Config::modify(const char* name, const char* value) {
  ucs_status_t status = set_value(&values_, table(), name, value);
  if (status == UCS_ERR_NO_ELEM) {
    status = ucs_global_opts_set_value(name, value);
  }
  // UCC gives up if it cannot set the second, which UCS knows only when stock libucp is loaded.
  if (status == UCS_ERR_NO_ELEM &&
      (stock_has_setting(name) || name == std::string_view("MEMTYPE_COPY_ENABLE"))) {
    UCXFT_INFO("the setting %s belongs to stock UCX and has no effect", name);
  } else if (status != UCS_OK) {
    throw Error(UCS_ERR_INVALID_PARAM,
                std::string("cannot set ") + name + " to '" + value +
                    "': " + (status == UCS_ERR_NO_ELEM ? "no such setting" : "invalid value"));
  }
}

// UCS would leave the transports' prefixes out, so their tables are printed one by one.
void Config::print(FILE* stream, const char* title, ucs_config_print_flags_t flags) const {
  std::vector<ucs_config_field_t> plain;
  const ucs_config_field_t* field = table();
  for (; field->parser.read != ucs_config_sscanf_table; ++field) {
    plain.push_back(*field);
  }
  plain.emplace_back();
  print_values(stream, title, &values_, plain.data(), nullptr, flags);
  for (; field->name != nullptr; ++field) {
    print_values(stream, title, reinterpret_cast<const char*>(&values_) + field->offset,
                 static_cast<ucs_config_field_t*>(const_cast<void*>(field->parser.arg)),
                 field->name,
                 static_cast<ucs_config_print_flags_t>(flags & ~UCS_CONFIG_PRINT_HEADER));
  }
}

void Config::report_unused() const { ucs_config_parser_print_env_vars_once(prefix_.c_str()); }

Settings Config::settings() const {
  Settings settings{
      .failover_mode = static_cast<FailoverMode>(values_.failover_mode),
      .indirect_atomic = values_.indirect_atomic != 0,
      .rc_mlx5 = to_settings(values_.rc_mlx5),
      .rc_verbs = to_settings(values_.rc_verbs),
      .max_unexpected = values_.max_unexpected,
      .failover_timeout = to_duration(values_.failover_timeout),
      .suspect_after = to_duration(values_.failover_suspect),
      .linger = to_duration(values_.failover_linger),
      .drill_signal = static_cast<int>(values_.drill_signal),
      .required_paths = values_.required_paths,
      .tcp_ports = {static_cast<uint16_t>(values_.tcp_ports.first),
                    static_cast<uint16_t>(values_.tcp_ports.last)},
  };
  settings.rc_mlx5.witness_ports = settings.rc_verbs.witness_ports = settings.tcp_ports;
  if (values_.gid_index != UCS_ULUNITS_AUTO) {
    settings.gid_index = std::min<unsigned long>(values_.gid_index, INT_MAX);
  }
  if (values_.rndv_thresh.intra != UCS_MEMUNITS_AUTO) {
    settings.rndv_within_host = values_.rndv_thresh.intra;
  }
  if (values_.rndv_thresh.inter != UCS_MEMUNITS_AUTO) {
    settings.rndv_between_hosts = values_.rndv_thresh.inter;
  }
  return settings;
}

NameList Config::transports() const { return to_names(values_.tls, "UCX_TLS"); }
NameList Config::net_devices() const { return to_names(values_.net_devices, "UCX_NET_DEVICES"); }

std::vector<std::string> Config::backup_devices() const {
  return to_names({values_.backup, UCS_CONFIG_ALLOW_LIST_ALLOW}, "UCX_FAILOVER_BACKUP").names;
}

}  // namespace ucxft
