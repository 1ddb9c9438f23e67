#include "ucp/api/entry.h"

#include "common/log.h"

namespace ucxft::api {

ucs_status_t report_exception() {
  try {
    throw;
  } catch (const Error& error) {
    UCXFT_ERROR("%s", error.what());
    return error.status();
  } catch (const std::bad_alloc&) {
    UCXFT_ERROR("out of memory");
    return UCS_ERR_NO_MEMORY;
  } catch (const std::exception& error) {
    UCXFT_ERROR("%s", error.what());
  } catch (...) {
    UCXFT_ERROR("a callback threw an exception");
  }
  return UCS_ERR_IO_ERROR;
}

void throw_invalid(const char* why) { throw Error(UCS_ERR_INVALID_PARAM, why); }

void throw_missing_feature(uint64_t feature) {
  constexpr std::array kNames{"TAG", "RMA", "AMO32", "AMO64", "WAKEUP", "STREAM", "AM"};
  throw Error(UCS_ERR_INVALID_PARAM, std::string("this call needs UCP_FEATURE_") +
                                         kNames.at(std::countr_zero(feature)) + " at ucp_init");
}

ucs_status_t wait(Worker& worker, ucs_status_ptr_t result) {
  if (!UCS_PTR_IS_PTR(result)) {
    return UCS_PTR_RAW_STATUS(result);
  }
  ucs_status_t status = UCS_INPROGRESS;
  while ((status = ucp_request_check_status(result)) == UCS_INPROGRESS) {
    ucp_worker_progress(reinterpret_cast<ucp_worker_h>(&worker));
  }
  ucp_request_free(result);
  return status;
}

}  // namespace ucxft::api
