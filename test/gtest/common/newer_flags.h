#pragma once

// Flags that ucp.h has gained since UCX 1.13, or what a program passed before it had them.

#include <ucp/api/ucp.h>

#include <array>
#include <cstdint>

namespace ucxft::test {

#ifndef LACKS_UCP_AM_SEND_FLAG_COPY_HEADER
inline constexpr uint32_t kCopyHeader = UCP_AM_SEND_FLAG_COPY_HEADER;
#else
inline constexpr uint32_t kCopyHeader = 0;
#endif

#ifndef LACKS_UCP_MEM_MAP_SYMMETRIC_RKEY
inline constexpr unsigned kMapSymmetricKey = UCP_MEM_MAP_SYMMETRIC_RKEY;
#else
inline constexpr unsigned kMapSymmetricKey = 0;
#endif

#ifndef LACKS_UCP_MEM_MAP_LOCK
inline constexpr unsigned kMapLock = UCP_MEM_MAP_LOCK;
#else
inline constexpr unsigned kMapLock = 0;
#endif

inline constexpr std::array kEachErrorMode{
    UCP_ERR_HANDLING_MODE_NONE,
    UCP_ERR_HANDLING_MODE_PEER,
#ifndef LACKS_UCP_ERR_HANDLING_MODE_FAILOVER
    UCP_ERR_HANDLING_MODE_FAILOVER,
#endif
};

}  // namespace ucxft::test
