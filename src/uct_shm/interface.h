#pragma once

#include <array>
#include <initializer_list>
#include <string>

#include "uct_shm/domain.h"

namespace ucxft::shm {

// A UCT interface with a worker of its own. One thread at a time drives it.
class Interface {
 public:
  using Address = std::array<std::byte, 16>;

  struct Setting {
    const char* name;
    std::string value;
  };

  // Throws Error.
  explicit Interface(const Domain& domain, std::initializer_list<Setting> settings = {});

  [[nodiscard]] uct_iface_h get() const { return interface_.get(); }
  [[nodiscard]] uct_worker_h worker() const { return worker_.get(); }
  [[nodiscard]] const uct_iface_attr_t& limits() const { return limits_; }
  [[nodiscard]] const Address& address() const { return address_; }

  // Both are for an interface whose domain has the same scope.
  [[nodiscard]] bool reaches(const Address& remote) const;
  [[nodiscard]] Handle<uct_ep> connect(const Address& remote) const;  // null if it cannot

 private:
  [[nodiscard]] const uct_device_addr_t* device() const {
    return reinterpret_cast<const uct_device_addr_t*>(device_.data());
  }

  Handle<ucs_async_context_t> async_;
  Handle<uct_worker> worker_;
  Handle<uct_iface> interface_;
  uct_iface_attr_t limits_{};
  Address device_{};
  Address address_{};
};

}  // namespace ucxft::shm
