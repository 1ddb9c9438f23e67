#pragma once

// The lines that end a job which had failovers: one for each rail of each host that saw a fault.

#include <string>

#include "ucp/monitor/ledger.h"

namespace ucxft::monitor {

// Any thread may call it. At exit, the first of a job's ranks on a host waits a moment, and speaks
// for all.
void add_to_summary(const std::string& host, const Event& failover);

}  // namespace ucxft::monitor
