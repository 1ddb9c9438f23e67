#pragma once

// The faults that show in the hosts' own settings.

#include <optional>

#include "findings.h"
#include "records.h"

namespace ucxft::inspect {

void check_hosts(const std::vector<Host>& hosts, Findings& findings);
void check_ucxft_versions(const std::vector<Host>& hosts, Findings& findings);

// Whether another interface may answer for the rail's address, and so take its packets.
bool has_arp_flux(const Rail& rail);

// If the kernel drops what arrives on `interface` from where the route leaves by `way_back`.
std::optional<Finding> check_reverse_path(const Interface& interface, const std::string& way_back);

}  // namespace ucxft::inspect
