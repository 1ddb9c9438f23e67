#pragma once

// Which rails and paths one failure would take together.

#include <set>
#include <vector>

#include "path_checks.h"
#include "records.h"

namespace ucxft::inspect {

using Relation = bool (*)(const Rail& one, const Rail& other);

bool share_cable(const Rail& one, const Rail& other);
bool share_card(const Rail& one, const Rail& other);

// Whether the loss of one cable may take both.
bool share_fate(const Rail& one, const Rail& other);

// How many groups `rails` fall into. Any usable rail of their host may join two groups.
size_t count_groups(const std::set<const Rail*>& rails, const Host& host, Relation related);

// The most of one pair's `paths` of which no two share a fate at either end, which is also the
// fewest cables whose loss parts the two hosts.
unsigned count_independent(const std::vector<Path>& paths);

}  // namespace ucxft::inspect
