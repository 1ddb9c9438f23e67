#include "ucp_ft/path.h"

#include <algorithm>
#include <bitset>
#include <tuple>

namespace ucxft::ft {

void choose_straight_paths(std::vector<Path>& paths) {
  std::ranges::sort(paths, [](const Path& a, const Path& b) {
    return std::tie(b.reach, b.megabits, a.id) < std::tie(a.reach, a.megabits, b.id);
  });
  std::bitset<256> local_used;
  std::bitset<256> remote_used;
  const auto choose = [&](Path& path) {
    path.straight = true;
    local_used[path.local_rail] = remote_used[path.remote_rail] = true;
  };
  for (const Reach reach : {Reach::kSameSubnet, Reach::kRouted}) {
    for (Path& path : paths) {
      if (path.reach == reach && !local_used[path.local_rail] && !remote_used[path.remote_rail]) {
        choose(path);
      }
    }
    // Hosts may differ in their number of rails: a spare one shares a partner in its subnet.
    for (Path& path : paths) {
      if (path.reach == Reach::kSameSubnet &&
          !(local_used[path.local_rail] && remote_used[path.remote_rail])) {
        choose(path);
      }
    }
  }
}

}  // namespace ucxft::ft
