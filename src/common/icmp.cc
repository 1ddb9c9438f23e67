#include "common/icmp.h"

#include <linux/errqueue.h>
#include <netinet/ip_icmp.h>

#include <array>
#include <cerrno>

#include "common/socket_option.h"

namespace ucxft {
namespace {

bool is_rejection(const sock_extended_err& error) {
  const bool prohibited = error.ee_origin == SO_EE_ORIGIN_ICMP &&
                          error.ee_type == ICMP_DEST_UNREACH &&
                          (error.ee_code == ICMP_NET_ANO || error.ee_code == ICMP_HOST_ANO ||
                           error.ee_code == ICMP_PKT_FILTERED);
  return prohibited || error.ee_errno == ECONNREFUSED || error.ee_errno == EACCES;
}

}  // namespace

// The option of the other family fails, harmlessly.
void queue_icmp_errors(const FileDescriptor& socket) {
  set_option(socket, IPPROTO_IP, IP_RECVERR, 1);
  set_option(socket, IPPROTO_IPV6, IPV6_RECVERR, 1);
}

std::optional<IcmpError> take_icmp_error(const FileDescriptor& socket, MutableBytes buffer) {
  alignas(cmsghdr) std::array<char, 256> ancillary;
  iovec piece{buffer.data(), buffer.size()};
  msghdr header{nullptr, 0, &piece, 1, ancillary.data(), ancillary.size()};
  const ssize_t size = recvmsg(socket.get(), &header, MSG_ERRQUEUE);
  const cmsghdr* item = size >= 0 ? CMSG_FIRSTHDR(&header) : nullptr;
  if (item == nullptr) {
    return std::nullopt;
  }
  return IcmpError{is_rejection(*reinterpret_cast<const sock_extended_err*>(CMSG_DATA(item))),
                   buffer.first(size)};
}

}  // namespace ucxft
