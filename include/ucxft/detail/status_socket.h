#pragma once

// Where 'ucxft status' and 'ucxft drain' find workers. docs/protocol.md has the messages.

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstddef>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

namespace ucxft {

// A worker's socket is called this, then UID/PID/WORKER.
inline constexpr std::string_view kStatusSocketPrefix = "ucxft/";
inline constexpr int kStatusVersion = 1;

// A Unix socket's name in the abstract namespace, which leaves no file behind after a crash.
struct AbstractName {
  AbstractName() = default;
  explicit AbstractName(const std::string& name)
      : size(offsetof(sockaddr_un, sun_path) + 1 +
             name.copy(address.sun_path + 1, sizeof(address.sun_path) - 1)) {}

  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{.sun_family = AF_UNIX};
  socklen_t size = sizeof(address);
};

// Such names have no permissions, so each end asks the kernel who sent a datagram.
struct SignedDatagram {
  std::string text;
  ucred sender;
  AbstractName source;

  // The socket has SO_PASSCRED. It does not wait.
  static std::optional<SignedDatagram> receive(int socket) {
    constexpr size_t kLongest = size_t{64} << 10;
    SignedDatagram datagram{std::string(kLongest, '\0')};
    iovec room{datagram.text.data(), kLongest};
    // There is no room for descriptors, so the kernel drops any.
    alignas(cmsghdr) std::array<char, CMSG_LEN(sizeof(ucred))> control{};
    msghdr message{&datagram.source.address, datagram.source.size, &room, 1,
                   control.data(),           control.size()};
    const ssize_t size = recvmsg(socket, &message, MSG_DONTWAIT);
    const cmsghdr* header = CMSG_FIRSTHDR(&message);
    if (size < 0 || header == nullptr || header->cmsg_type != SCM_CREDENTIALS) {
      return std::nullopt;
    }
    datagram.text.resize(size);
    datagram.source.size = message.msg_namelen;
    std::memcpy(&datagram.sender, CMSG_DATA(header), sizeof(ucred));
    return datagram;
  }
};

}  // namespace ucxft
