#pragma once

// Our tables hold the addresses of these, which older versions of UCS lack. The loader would fail
// on them before loading.cc could say which UCX is wanted. Calls are bound later, and need nothing.
#pragma weak ucs_config_doc_nop
#pragma weak ucs_config_help_allow_list_with_ranges
