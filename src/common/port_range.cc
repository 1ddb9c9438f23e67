#include "common/port_range.h"

#include "common/error.h"
#include "common/random.h"

namespace ucxft {

bool PortRange::bind(const FileDescriptor& socket, const IpAddress& address,
                     uint16_t preferred) const {
  const auto binds = [&](unsigned port) {
    Sockaddr local(address, port);
    return ::bind(socket.get(), local.get(), local.size()) == 0;
  };
  if (preferred != 0 && binds(preferred)) {
    return true;
  }
  if (last == 0) {
    return binds(0);
  }
  // From a random place, or each of a host's ranks would try all the ports of the others.
  const unsigned count = last - first + 1U;
  const unsigned start = random_u64() % count;
  for (unsigned i = 0; i < count; ++i) {
    if (binds(first + (start + i) % count)) {
      return true;
    }
    if (errno != EADDRINUSE && errno != EACCES) {
      return false;
    }
  }
  throw Error(UCS_ERR_BUSY, "no port of UCX_TCP_PORT_RANGE=" + std::to_string(first) + "-" +
                                std::to_string(last) + " can be had (" + errno_text() +
                                "). Each worker of a host needs two for each rail");
}

}  // namespace ucxft
