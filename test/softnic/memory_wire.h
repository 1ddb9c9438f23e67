// The unit tests' wire: one queue for all devices of the process.
#pragma once

#include <deque>

#include "softnic/wire.h"

namespace softnic {

class MemoryWire : public Wire {
 public:
  Attachment attach(Device& device) override;
  void send(Device& source, const Header& header, Bytes payload) override;
  bool receive() override;
  bool prepare_sleep(std::vector<pollfd>& /*wakers*/) const override { return packets_.empty(); }

  [[nodiscard]] std::optional<PacketInfo> peek() const;
  // Takes the head packet off the wire. False if there was none.
  bool pass_next(bool lose);

  std::vector<DropRule> drop_rules;

 private:
  struct Packet {
    Device* source;
    Device* destination;  // null if nobody has the address
    Header header;
    std::vector<std::byte> payload;
  };

  std::vector<Device*> devices_;
  std::deque<Packet> packets_;
};

}  // namespace softnic
