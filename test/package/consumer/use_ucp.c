// Calls UCP, UCS and the extension API, as a runtime that links ucxft does.

#include <stdio.h>
#include <ucxft/ucxft.h>

int main(void) {
  const ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
  ucp_context_h context = NULL;
  const ucs_status_t status = ucp_init(&params, NULL, &context);
  printf("ucxft %s: %s\n", ucxft_version(), ucs_status_string(status));
  if (status != UCS_OK) {
    return 1;
  }
  ucp_context_print_info(context, stdout);
  ucp_cleanup(context);
  return 0;
}
