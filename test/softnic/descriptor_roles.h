// Which of the application's descriptors are the model's. Every write() and close() of the process
// asks, from signal handlers too, so the answer takes no lock.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "softnic/posix.h"

namespace softnic {

struct alignas(2) Role {
  enum Kind : uint8_t { kOther, kNode, kChannel };
  Kind kind;
  uint8_t device;  // of a node
};

inline constinit std::array<std::atomic<Role>, 1 << 16> descriptor_roles{};

inline Role role_of(int fd) {
  return static_cast<size_t>(fd) < descriptor_roles.size() ? descriptor_roles[fd].load() : Role{};
}

inline void set_role(int fd, Role role) {
  require(static_cast<size_t>(fd) < descriptor_roles.size(), EMFILE);
  descriptor_roles[fd] = role;
}

}  // namespace softnic
