// The UD service: one packet for each message, and no acknowledgement.
#pragma once

#include "softnic/queue_pair.h"

namespace softnic {

void send_datagram(QueuePair& qp, const SendWqe& wqe);
void receive_datagram(QueuePair& qp, const Header& header, Bytes payload);

}  // namespace softnic
