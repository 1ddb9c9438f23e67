#include "library.h"

#include <ucs/debug/log_def.h>

#include <cstdio>
#include <cstring>
#include <mutex>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "text.h"

namespace ucxft::inspect {
namespace {

using Config = std::unique_ptr<ucp_config_t, decltype(&ucp_config_release)>;

// For an address that no interface has, such as an InfiniBand port's.
constexpr unsigned kGidPrefixBits = 64;

std::mutex log_mutex;  // the keeper logs too
std::vector<std::string> log_lines;

ucs_log_func_rc_t keep_line(const char* /*file*/, unsigned /*line*/, const char* /*function*/,
                            ucs_log_level_t level, const ucs_log_component_config_t* component,
                            const char* format, va_list arguments) {
  if (level != UCS_LOG_LEVEL_ERROR && level != UCS_LOG_LEVEL_WARN) {
    return UCS_LOG_FUNC_RC_CONTINUE;
  }
  char buffer[1024];
  vsnprintf(buffer, sizeof(buffer), format, arguments);
  const std::string_view line(buffer, strcspn(buffer, "\n"));
  constexpr std::string_view kPrefix = "ucxft: ";
  const std::scoped_lock lock(log_mutex);
  log_lines.emplace_back(line.substr(line.starts_with(kPrefix) ? kPrefix.size() : 0));
  // Whoever asks for more than warnings wants to see these too.
  return component->log_level > UCS_LOG_LEVEL_WARN ? UCS_LOG_FUNC_RC_CONTINUE
                                                   : UCS_LOG_FUNC_RC_STOP;
}

void check(ucs_status_t status) {
  if (status != UCS_OK) {
    const std::vector<std::string> lines = take_log();
    throw std::runtime_error(lines.empty() ? ucs_status_string(status) : join(lines, "; "));
  }
}

Config read_config() {
  ucp_config_t* config = nullptr;
  check(ucp_config_read(nullptr, nullptr, &config));
  return {config, ucp_config_release};
}

void add_rail(void* rails, const ucxft_rail_t* rail) {
  static_cast<std::vector<Rail>*>(rails)->push_back({.name = rail->name,
                                                     .transport = rail->transport,
                                                     .up = rail->state != UCXFT_RAIL_DOWN,
                                                     .backup = rail->backup != 0,
                                                     .far = rail->far != 0,
                                                     .megabits = rail->megabits,
                                                     .failure_domain = rail->failure_domain,
                                                     .mode = rail->mode,
                                                     .mode_reason = rail->mode_reason,
                                                     .connector = rail->connector,
                                                     .internal = rail->internal != 0,
                                                     .address = {rail->address, kGidPrefixBits},
                                                     .interface = {rail->interface}});
}

}  // namespace

std::vector<std::string> take_log() {
  static std::once_flag once;
  std::call_once(once, ucs_log_push_handler, keep_line);
  const std::scoped_lock lock(log_mutex);
  return std::exchange(log_lines, {});
}

std::map<std::string, std::string> read_settings() {
  const Config config = read_config();
  char* buffer = nullptr;
  size_t size = 0;
  FILE* stream = open_memstream(&buffer, &size);
  check(stream != nullptr ? UCS_OK : UCS_ERR_NO_MEMORY);
  ucp_config_print(config.get(), stream, nullptr, UCS_CONFIG_PRINT_CONFIG);
  fclose(stream);
  std::istringstream lines(std::string(buffer, size));
  free(buffer);

  std::map<std::string, std::string> settings;
  for (std::string name, value; std::getline(lines >> std::ws, name, '=');) {
    std::getline(lines, value);
    settings[name.substr(name.find('_') + 1)] = value;
  }
  return settings;
}

Worker::Worker(const Rail* only) {
  const Config config = read_config();
  const auto set = [&](const char* name, const std::string& value) {
    check(ucp_config_modify(config.get(), name, value.c_str()));
  };
  // It is here to look at broken networks, so it must start on one and leave without waiting.
  set("FAILOVER_REQUIRE_PATHS", "0");
  set("FAILOVER_LINGER", "1ms");
  if (only != nullptr) {
    set("TLS", only->transport);
    set("NET_DEVICES", only->name);
  }
  const ucp_params_t features{.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
  ucp_context_h context = nullptr;
  check(ucp_init(&features, config.get(), &context));
  context_.reset(context);
  const ucp_worker_params_t defaults{};
  ucp_worker_h worker = nullptr;
  check(ucp_worker_create(context, &defaults, &worker));
  worker_.reset(worker);
}

std::vector<Rail> Worker::rails() const {
  std::vector<Rail> rails;
  check(ucxft_worker_visit_rails(get(), add_rail, &rails));
  return rails;
}

std::string Worker::address() const {
  ucp_address_t* address = nullptr;
  size_t size = 0;
  check(ucp_worker_get_address(get(), &address, &size));
  std::string bytes(reinterpret_cast<const char*>(address), size);
  ucp_worker_release_address(get(), address);
  return bytes;
}

}  // namespace ucxft::inspect
