#pragma once

// What an RDMA port needs to know of this host's IP addresses.

#include "common/sockaddr.h"

namespace ucxft::verbs {

// Of all 128. An address that no interface has is a subnet of its own.
[[nodiscard]] uint8_t subnet_bits_of(const IpAddress& address);

// Where the peers on an InfiniBand fabric are most likely to reach this host. Zero if nowhere.
[[nodiscard]] in_addr likeliest_ipv4();

}  // namespace ucxft::verbs
