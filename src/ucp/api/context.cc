#include <ucs/sys/preprocessor.h>

#include "ucp/api/entry.h"
#include "ucp/api/newer.h"
#include "ucp/drill.h"
#include "ucp/transports.h"
#include "ucxft/ucxft.h"

using namespace ucxft;
using namespace ucxft::api;

void ucp_get_version(unsigned* major_version, unsigned* minor_version, unsigned* release_number) {
  *major_version = UCP_API_MAJOR;
  *minor_version = UCP_API_MINOR;
  *release_number = 0;
}

const char* ucp_get_version_string() {
  return UCS_PP_MAKE_STRING(UCP_API_MAJOR) "." UCS_PP_MAKE_STRING(UCP_API_MINOR) ".0";
}

ucs_status_t ucp_lib_query(ucp_lib_attr_t* attr) {
  set_field(*attr, UCP_LIB_ATTR_FIELD_MAX_THREAD_LEVEL, attr->max_thread_level,
            UCS_THREAD_MODE_MULTI);
  return UCS_OK;
}

ucs_status_t ucp_config_read(const char* env_prefix, const char* filename,
                             ucp_config_t** config_p) {
  return guarded([&] {
    *config_p = reinterpret_cast<ucp_config_t*>(new Config(env_prefix, filename));
    return UCS_OK;
  });
}

void ucp_config_release(ucp_config_t* config) { delete reinterpret_cast<Config*>(config); }

ucs_status_t ucp_config_modify(ucp_config_t* config, const char* name, const char* value) {
  return guarded([&] {
    object(config).modify(name, value);
    return UCS_OK;
  });
}

void ucp_config_print(const ucp_config_t* config, FILE* stream, const char* title,
                      ucs_config_print_flags_t print_flags) {
  object(config).print(stream, title, print_flags);
}

ucs_status_t ucp_init_version(unsigned /*api_major_version*/, unsigned /*api_minor_version*/,
                              const ucp_params_t* params, const ucp_config_t* config,
                              ucp_context_h* context_p) {
  return guarded([&] {
    std::optional<Config> defaults;
    const Config& chosen = config != nullptr ? object(config) : defaults.emplace(nullptr, nullptr);
    using P = ucp_params_t;
    const char* name = field_or(*params, UCP_PARAM_FIELD_NAME, &P::name, nullptr);
    std::unique_ptr<Context> context(new Context{
        .name = name != nullptr ? name : "ucxft",
        .features = field_or(*params, UCP_PARAM_FIELD_FEATURES, &P::features, 0),
        .shared_by_threads =
            field_or(*params, UCP_PARAM_FIELD_MT_WORKERS_SHARED, &P::mt_workers_shared, 0) != 0,
        .request_layout = {field_or(*params, UCP_PARAM_FIELD_REQUEST_SIZE, &P::request_size, 0),
                           field_or(*params, UCP_PARAM_FIELD_REQUEST_INIT, &P::request_init,
                                    nullptr),
                           field_or(*params, UCP_PARAM_FIELD_REQUEST_CLEANUP, &P::request_cleanup,
                                    nullptr)},
        .settings = chosen.settings(),
        .devices = open_selected_devices(chosen)});
    if (context->settings.drill_signal != 0) {
      drill::listen_for(context->settings.drill_signal);
    }
    watch_device_allocations();
    chosen.report_unused();
    *context_p = reinterpret_cast<ucp_context_h>(context.release());
    return UCS_OK;
  });
}

void ucp_cleanup(ucp_context_h context_p) { delete reinterpret_cast<Context*>(context_p); }

ucs_status_t ucp_context_query(ucp_context_h context_p, ucp_context_attr_t* attr) {
  const Context& context = object(context_p);
  set_field(*attr, UCP_ATTR_FIELD_REQUEST_SIZE, attr->request_size, sizeof(Request));
  set_field(*attr, UCP_ATTR_FIELD_THREAD_MODE, attr->thread_mode,
            context.shared_by_threads ? UCS_THREAD_MODE_MULTI : UCS_THREAD_MODE_SINGLE);
  set_field(*attr, UCP_ATTR_FIELD_MEMORY_TYPES, attr->memory_types, UCS_BIT(UCS_MEMORY_TYPE_HOST));
  if ((attr->field_mask & UCP_ATTR_FIELD_NAME) != 0) {
    copy_name(attr->name, context.name);
  }
  set_newer_fields(*attr);
  return UCS_OK;
}

// Open MPI reads the resource lines to decide whether to use UCX, so they keep UCX's form.
void ucp_context_print_info(ucp_context_h context, FILE* stream) {
  fprintf(stream, "#\n# UCP context (ucxft %s)\n#\n", ucxft_version());
  size_t index = 0;
  for (const auto& device : object(context).devices) {
    const DeviceInfo& info = device->info();
    fprintf(stream, "#      resource %zu : md %zu dev %zu flags -- %s/%s\n", index, index, index,
            info.transport.c_str(), info.name.c_str());
    fprintf(stream, "#        %u Mb/s, failover mode %s\n", info.megabits,
            info.tokens ? "token" : "sw");
    ++index;
  }
  fprintf(stream, "#      resource %zu : md %zu dev %zu flags -- self/memory\n#\n", index, index,
          index);
}
