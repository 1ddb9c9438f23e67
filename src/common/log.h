#pragma once

#include <ucs/debug/log_def.h>
#include <ucs/type/status.h>

// UCS does the logging, so UCX_LOG_LEVEL and UCX_LOG_FILE apply. The prefix tells our lines from
// those of stock UCX.
#define UCXFT_ERROR(...) ucs_error("ucxft: " __VA_ARGS__)
#define UCXFT_WARN(...) ucs_warn("ucxft: " __VA_ARGS__)
#define UCXFT_INFO(...) ucs_info("ucxft: " __VA_ARGS__)
#define UCXFT_DEBUG(...) ucs_debug("ucxft: " __VA_ARGS__)
