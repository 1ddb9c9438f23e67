#include "ucp/monitor/drain.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "common/log.h"
#include "ucp/connection.h"
#include "ucp/worker.h"
#include "ucxft/detail/text.h"

namespace ucxft::monitor {
namespace {

struct DrainedConnectors {
  std::mutex mutex;
  std::set<uint32_t> all;
};

// Never destroyed: a worker may outlive any static object.
DrainedConnectors& process_wide() {
  static auto* const connectors = new DrainedConnectors;
  return *connectors;
}

const DeviceInfo& device(const Worker& worker, size_t rail) {
  return worker.context().devices[rail]->info();
}

RailSet rails_on(const Worker& worker, const std::set<uint32_t>& connectors) {
  RailSet rails;
  for (size_t i = 0; i < worker.context().devices.size(); ++i) {
    const DeviceInfo& info = device(worker, i);
    rails[i] = info.leaves_host && connectors.contains(info.placement.connector);
  }
  return rails;
}

// Those with a working lane or, before the first use, those that should get one.
std::vector<ft::Path> usable_paths(const Peer& peer) {
  std::vector<ft::Path> paths;
  if (peer.connection() == nullptr) {
    paths = straight_paths(peer);
    std::erase_if(paths,
                  [&](const ft::Path& path) { return !peer.worker().rail(path.local_rail).up(); });
    return paths;
  }
  for (const auto& route : peer.connection()->failover().routes()) {
    if (route->healthy() && !route->stalled(Clock::now())) {
      paths.push_back(route->path());
    }
  }
  return paths;
}

bool depends_on(const Peer& peer, RailSet rails) {
  const std::vector<ft::Path> paths = usable_paths(peer);
  const auto is_chosen = [&](const ft::Path& path) { return rails[path.local_rail]; };
  return std::ranges::any_of(paths, is_chosen) &&
         std::ranges::all_of(paths, [&](const ft::Path& path) {
           return is_chosen(path) || path.duty == Duty::kDrained;
         });
}

}  // namespace

RailSet rails_called(const Worker& worker, const std::vector<std::string>& names) {
  std::set<uint32_t> connectors;
  for (const auto& device : worker.context().devices) {
    if (std::ranges::any_of(
            names, [&](const auto& name) { return is_called(device->info().name, name); })) {
      connectors.insert(device->info().placement.connector);
    }
  }
  return rails_on(worker, connectors);
}

std::string why_not_drain(Worker& worker, RailSet rails) {
  std::string why;
  worker.for_each_peer([&](const Peer& peer) {
    if (why.empty() && !peer.gone() && peer.address().host != worker.address().host &&
        depends_on(peer, rails)) {
      why = "it is the last path to " + peer.address().name;
    }
  });
  // For the peers that it has yet to meet.
  RailSet working;
  for (size_t i = 0; i < worker.address().rails.size(); ++i) {
    working[i] = device(worker, i).leaves_host && worker.rail(i).up() &&
                 worker.address().rails[i].duty != Duty::kDrained;
  }
  return why.empty() && working.any() && (working & ~rails).none() ? "it is the last working rail"
                                                                   : why;
}

void set_drained(Worker& worker, RailSet rails, bool drained) {
  const std::lock_guard hold(process_wide().mutex);
  for (size_t i = 0; i < rails.size(); ++i) {
    if (!rails[i]) {
      continue;
    }
    const DeviceInfo& info = device(worker, i);
    if (drained) {
      process_wide().all.insert(info.placement.connector);
    } else {
      process_wide().all.erase(info.placement.connector);
    }
    worker.set_drained(i, drained);
    UCXFT_INFO("%s is %s", info.name.c_str(), drained ? "drained" : "back in service");
  }
}

void inherit_drains(Worker& worker) {
  std::unique_lock hold(process_wide().mutex);
  const RailSet rails = rails_on(worker, process_wide().all);
  hold.unlock();
  set_drained(worker, rails, true);
}

}  // namespace ucxft::monitor
