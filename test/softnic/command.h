// One write() to the device node: a uverbs request and the place for its reply. Each is a core
// struct followed by the mlx5 driver's, and either may be shorter or longer than ours.
#pragma once

#include <cstring>

#include "softnic/packet.h"

namespace softnic {

class Command {
 public:
  explicit Command(Bytes written);

  [[nodiscard]] uint32_t number() const { return number_; }

  template <class Core>
  [[nodiscard]] Core core() const {
    return load<Core>(0, core_in_ != 0 ? core_in_ : sizeof(Core));
  }

  template <class Driver, class Core>
  [[nodiscard]] Driver driver(const Core& /*precedes_it*/) const {
    return load<Driver>(core_in_ != 0 ? core_in_ : sizeof(Core), sizeof(Driver));
  }

  template <class Core>
  void reply(const Core& core) const {
    std::ranges::fill(out_, std::byte{});
    store(0, &core, core_out_ != 0 ? std::min(core_out_, sizeof(core)) : sizeof(core));
  }

  template <class Core, class Driver>
  void reply(const Core& core, const Driver& driver) const {
    reply(core);
    store(core_out_ != 0 ? core_out_ : sizeof(core), &driver, sizeof(driver));
  }

 private:
  template <class Part>
  [[nodiscard]] Part load(size_t offset, size_t limit) const {
    Part part{};
    if (offset < in_.size()) {
      std::memcpy(&part, in_.data() + offset, std::min({sizeof(part), limit, in_.size() - offset}));
    }
    return part;
  }
  void store(size_t offset, const void* part, size_t size) const;

  uint32_t number_;
  Bytes in_;
  std::span<std::byte> out_;
  size_t core_in_ = 0;  // only extended commands state these two sizes
  size_t core_out_ = 0;
};

}  // namespace softnic
