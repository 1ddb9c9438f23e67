#include "uct_shm/presence.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cinttypes>
#include <cstddef>
#include <cstdio>

#include "common/error.h"
#include "common/random.h"

namespace ucxft::shm {
namespace {

class SocketName {
 public:
  explicit SocketName(uint64_t id)
      : length_(
            std::snprintf(name_.sun_path + 1, sizeof(name_.sun_path) - 1, "ucxft-%" PRIx64, id)) {}

  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&name_); }
  [[nodiscard]] socklen_t size() const { return offsetof(sockaddr_un, sun_path) + 1 + length_; }

 private:
  sockaddr_un name_{.sun_family = AF_UNIX};
  int length_;
};

}  // namespace

Presence::Presence() : id_(random_u64()), socket_(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)) {
  const SocketName name(id_);
  // Shut for reading, it queues no probe.
  if (!socket_ || bind(socket_.get(), name.get(), name.size()) != 0 ||
      shutdown(socket_.get(), SHUT_RD) != 0) {
    throw_errno("cannot bind a Unix socket");
  }
}

bool Presence::is_gone(uint64_t id) const {
  const SocketName name(id);
  return sendto(socket_.get(), nullptr, 0, MSG_DONTWAIT | MSG_NOSIGNAL, name.get(), name.size()) <
             0 &&
         errno == ECONNREFUSED;
}

}  // namespace ucxft::shm
