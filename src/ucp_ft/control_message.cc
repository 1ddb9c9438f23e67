#include "ucp_ft/control_message.h"

#include "ucxft/detail/text.h"

namespace ucxft::ft {

void ControlMessage::set_cause(std::string_view text) { text.copy(cause.data(), cause.size()); }

std::string ControlMessage::cause_text() const { return printable(cause); }

}  // namespace ucxft::ft
