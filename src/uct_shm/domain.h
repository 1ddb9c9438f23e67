#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "uct_shm/handle.h"

namespace ucxft::shm {

// One of UCT's transports within a host, with its memory domain. Any thread may use it.
class Domain {
 public:
  // `name` is posix, sysv or cma. Null if this host lacks it.
  [[nodiscard]] static std::shared_ptr<const Domain> open(const std::string& name);

  // Throws Error.
  Domain(const std::string& name, uct_component_h component);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::string& device_name() const { return device_name_; }
  [[nodiscard]] uct_component_h component() const { return component_; }
  [[nodiscard]] uct_md_h get() const { return domain_.get(); }
  [[nodiscard]] const uct_md_attr_t& limits() const { return limits_; }

  // Equal in the processes whose addresses and keys mean the same: UCT trusts that they do.
  [[nodiscard]] uint64_t scope() const { return scope_; }

 private:
  std::string name_;
  std::string device_name_;
  uct_component_h component_;
  Handle<uct_md> domain_;
  uct_md_attr_t limits_{};
  uint64_t scope_;
};

}  // namespace ucxft::shm
