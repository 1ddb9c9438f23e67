#pragma once

#include <ucs/debug/log_def.h>
#include <ucs/type/status.h>

// UCS does the logging, so UCX_LOG_LEVEL and UCX_LOG_FILE apply. The prefix tells our lines from
// those of stock UCX.
#define UCXFT_ERROR(...) ucs_error("ucxft: " __VA_ARGS__)
#define UCXFT_WARN(...) ucs_warn("ucxft: " __VA_ARGS__)
#define UCXFT_INFO(...) ucs_info("ucxft: " __VA_ARGS__)
#define UCXFT_DEBUG(...) ucs_debug("ucxft: " __VA_ARGS__)

// What happens to lanes shows by default, and at once: an unseen failover hides a failing link.
#define UCXFT_EVENT(level, ...)                  \
  do {                                           \
    const ucs_log_level_t event_level = (level); \
    ucs_log(event_level, "ucxft " __VA_ARGS__);  \
    ucs_log_flush();                             \
  } while (false)
