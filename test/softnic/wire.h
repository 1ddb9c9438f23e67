// What carries packets between devices.
#pragma once

#include <poll.h>

#include <vector>

#include "softnic/packet.h"

namespace softnic {

class Device;

// A QP number is a block and a serial number. Processes that share a port have different blocks.
constexpr int kQpBlockShift = 16;

class Wire {
 public:
  struct Attachment {
    uint32_t qp_block;
    uint32_t window;  // PSNs that one queue pair may have in flight
  };

  virtual ~Wire() = default;

  // Called once, when the device is first opened.
  virtual Attachment attach(Device& device) = 0;

  // Queues a packet. It never delivers, so a sender is not re-entered.
  virtual void send(Device& source, const Header& header, Bytes payload) = 0;

  // The card thread's turn: hand a bounded batch to the devices (true if there was any), and
  // later push out what they queued.
  virtual bool receive() = 0;
  virtual void flush() {}

  // Adds what ends the card thread's sleep. False if it must not sleep at all.
  virtual bool prepare_sleep(std::vector<pollfd>& wakers) const = 0;
};

}  // namespace softnic
