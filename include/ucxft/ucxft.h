#pragma once

#ifdef __cplusplus
extern "C" {
#endif

// ucxft's own version, such as "0.1.0". ucp_get_version gives that of the UCP ABI. A program can
// look this symbol up to learn whether ucxft is loaded.
const char* ucxft_version(void);

#ifdef __cplusplus
}
#endif
