#pragma once

#include <ucs/config/parser.h>

#include <cstdio>
#include <string>
#include <vector>

#include "common/settings.h"
#include "ucp/config/rc.h"
#include "ucp/config/readers.h"

namespace ucxft {

// A setting such as UCX_TLS: "all", a list of names, or "^" and the names to leave out.
struct NameList {
  ucs_config_allow_list_mode_t mode = UCS_CONFIG_ALLOW_LIST_ALLOW_ALL;
  std::vector<std::string> names;

  [[nodiscard]] bool allows(bool is_listed) const {
    return mode == UCS_CONFIG_ALLOW_LIST_ALLOW_ALL ||
           is_listed == (mode == UCS_CONFIG_ALLOW_LIST_ALLOW);
  }
};

// The UCX_* settings, read by UCS's parser from the environment and from ucx.conf.
class Config {
 public:
  // With the prefix MPI, MPI_UCX_TLS overrides UCX_TLS. Throws Error, as does modify.
  Config(const char* prefix, const char* file);
  Config(const Config&) = delete;
  Config& operator=(const Config&) = delete;
  ~Config();

  void modify(const char* name, const char* value);
  void print(FILE* stream, const char* title, ucs_config_print_flags_t flags) const;

  // Warns, once in a process, of UCX_* variables that nothing has read.
  void report_unused() const;

  [[nodiscard]] Settings settings() const;
  [[nodiscard]] NameList transports() const;
  [[nodiscard]] NameList net_devices() const;
  [[nodiscard]] std::vector<std::string> backup_devices() const;

  struct Values {
    ucs_config_allow_list_t tls;
    ucs_config_allow_list_t net_devices;
    unsigned failover_mode;
    double failover_timeout;
    double failover_suspect;
    double failover_linger;
    unsigned drill_signal;
    ucs_config_names_array_t backup;
    unsigned required_paths;
    ucs_range_spec_t tcp_ports;
    config::Thresholds rndv_thresh;
    size_t max_unexpected;
    int indirect_atomic;
    unsigned long gid_index;
    config::RcValues rc_mlx5;
    config::RcValues rc_verbs;
  };

 private:
  std::string prefix_;
  Values values_{};
};

}  // namespace ucxft
