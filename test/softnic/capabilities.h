// What the card says about itself.
#pragma once

#include "softnic/command.h"
#include "softnic/device.h"

namespace softnic {

constexpr uint32_t kMaxQueueEntries = 32768;

void describe_context(const Command& command, int async_fd);
void describe_device(const Command& command, const Port& port);
void describe_port(const Command& command, const Device& device);

}  // namespace softnic
