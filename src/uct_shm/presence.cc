#include "uct_shm/presence.h"

#include <sys/socket.h>

#include "common/error.h"
#include "common/random.h"
#include "ucxft/detail/status_socket.h"

namespace ucxft::shm {
namespace {

AbstractName name_of(uint64_t id) { return AbstractName("ucxft-" + std::to_string(id)); }

}  // namespace

Presence::Presence() : id_(random_u64()), socket_(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)) {
  const AbstractName name = name_of(id_);
  // Shut for reading, it queues no probe.
  if (!socket_ || bind(socket_.get(), name.get(), name.size) != 0 ||
      shutdown(socket_.get(), SHUT_RD) != 0) {
    throw_errno("cannot bind a Unix socket");
  }
}

bool Presence::is_gone(uint64_t id) const {
  const AbstractName name = name_of(id);
  return sendto(socket_.get(), nullptr, 0, MSG_DONTWAIT | MSG_NOSIGNAL, name.get(), name.size) <
             0 &&
         errno == ECONNREFUSED;
}

}  // namespace ucxft::shm
