#include "ucp/protection/cover.h"

#include <algorithm>
#include <set>

#include "ucp/connection.h"
#include "ucp/worker.h"
#include "ucxft/detail/text.h"

namespace ucxft::protection {
namespace {

std::string describe(const ft::Path& path, const DeviceInfo& device, const RailEntry& remote) {
  return device.name + " (" + device.transport +
         (device.tokens && remote.tokens != 0 ? ", token" : ", sw") +
         (path.reach == Reach::kRouted ? ", routed" : "") +
         (path.duty != Duty::kActive ? ", backup)" : ")");
}

}  // namespace

std::optional<Cover> survey(const Worker& worker, const Address& peer) {
  std::vector<ft::Path> paths = possible_paths(worker, peer);
  if (peer.host == worker.address().host ||
      std::ranges::count(paths, RailKind::kShm, &ft::Path::kind) > 0) {
    return std::nullopt;
  }
  Cover cover{.hosts = host_of(worker.address().name) + " and " + host_of(peer.name)};
  const auto& devices = worker.context().devices;
  std::erase_if(paths, [&](const ft::Path& path) {
    return worker.device_info(path.local_rail).is_internal();
  });
  std::set<uint8_t> peer_rails;
  std::set<std::string> down;
  choose_straight_paths(paths);
  std::erase_if(paths, [&](const ft::Path& path) {
    const bool up = worker.rail(path.local_rail).up();
    if (path.straight) {
      peer_rails.insert(path.remote_rail);
    }
    if (path.straight && !up) {
      down.insert(devices[path.local_rail]->info().name);
    }
    return !up;
  });
  cover.down.assign(down.begin(), down.end());
  cover.peer_rails = peer_rails.size();

  // Once more, as rails that are up may take over the partners of those that are not.
  choose_straight_paths(paths);
  std::ranges::sort(paths, {}, [](const ft::Path& path) {
    return std::tuple(path.duty, path.kind, -static_cast<int>(path.reach), path.local_rail);
  });
  std::set<uint32_t> connectors;
  std::set<uint32_t> own_cards;
  std::set<uint32_t> peer_cards;
  for (const ft::Path& path : paths) {
    const DeviceInfo& device = devices[path.local_rail]->info();
    const Placement& place = device.placement;
    if (!path.straight || connectors.contains(place.connector) ||
        peer_rails.erase(path.remote_rail) == 0) {
      continue;
    }
    connectors.insert(place.connector);
    own_cards.insert(place.failure_domain);
    peer_cards.insert(path.remote_domain);
    cover.paths.push_back(describe(path, device, peer.rails[path.remote_rail]));
    if (path.duty == Duty::kActive) {
      cover.rails[place.connector] = device.name;
    }
  }
  if (own_cards.size() == 1 || peer_cards.size() == 1) {
    cover.one_card = host_of(own_cards.size() == 1 ? worker.address().name : peer.name);
  }
  return cover;
}

}  // namespace ucxft::protection
