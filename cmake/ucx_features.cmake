# Defines LACKS_NAME for each name that the installed UCX is too old to declare. Vendors ship
# snapshots, so the version number would not tell. A call whose arguments changed needs no entry:
# `requires` finds that out.

include(CheckCXXSourceCompiles)
include(CMakePushCheckState)

function(ucxft_detect header)
  cmake_push_check_state(RESET)
  set(CMAKE_REQUIRED_INCLUDES ${UCXFT_UCS_INCLUDE_DIRS})
  set(CMAKE_REQUIRED_QUIET ON)
  foreach(name IN LISTS ARGN)
    string(TOUPPER ${name} macro)
    set(found UCXFT_UCX_${UCXFT_UCS_VERSION}_HAS_${macro})
    string(MAKE_C_IDENTIFIER ${found} found)
    check_cxx_source_compiles("#include <${header}>\nint main() { using ::${name}; }" ${found})
    if(NOT ${found})
      add_compile_definitions(LACKS_${macro})
    endif()
  endforeach()
  cmake_pop_check_state()
endfunction()

ucxft_detect(ucp/api/ucp.h
  ucp_dt_query ucp_memh_pack ucp_transports_t UCP_AM_SEND_FLAG_COPY_HEADER # 1.14
  ucp_rkey_compare UCP_MEM_MAP_SYMMETRIC_RKEY                              # 1.16
  UCP_EP_ATTR_FIELD_USER_DATA UCP_MEM_MAP_LOCK                             # 1.18
  UCP_ATTR_FIELD_DEVICE_COUNTER_SIZE                                       # 1.20
  UCP_ERR_HANDLING_MODE_FAILOVER                                           # 1.21
  ucp_dt_local_sgl_t)                                                      # 1.22
ucxft_detect(ucs/memory/rcache.h UCS_RCACHE_FLAG_NEED_LRU_LOCK)            # 1.20
ucxft_detect(ucp/api/device/ucp_host.h ucp_device_local_mem_list_create)   # 1.21
