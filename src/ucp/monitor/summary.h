#pragma once

// The lines that end a job which had failovers: one for each rail of each host that saw a fault.

#include <string>

#include "ucp/monitor/ledger.h"

namespace ucxft::monitor {

// Any thread may call it.
void add_to_summary(const std::string& host, const Event& failover);

// At the process's exit. The first of a job's ranks on a host waits a moment, and speaks for all.
void publish_summary();

}  // namespace ucxft::monitor
