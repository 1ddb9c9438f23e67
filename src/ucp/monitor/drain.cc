#include "ucp/monitor/drain.h"

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <set>

#include "common/log.h"
#include "common/topology.h"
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

// The host's ports and interfaces of this name, whether or not this process uses them.
void add_connectors(const std::string& name, std::set<uint32_t>& connectors) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  for (const fs::path& entry : fs::directory_iterator("/sys/class/net", ignored)) {
    if (entry.filename() == name) {
      connectors.insert(locate_interface(entry).connector);
    }
  }
  for (const fs::path& card : fs::directory_iterator("/sys/class/infiniband", ignored)) {
    for (unsigned port = 1; fs::exists(card / "ports" / std::to_string(port), ignored); ++port) {
      if (is_called(card.filename().string() + ":" + std::to_string(port), name)) {
        connectors.insert(locate_rdma_port(card, port).connector);
      }
    }
  }
}

// Those with a lane or, before the first use, those that should get one.
std::vector<ft::Path> usable_paths(const Peer& peer) {
  std::vector<ft::Path> paths;
  if (peer.connection() == nullptr) {
    paths = straight_paths(peer);
    std::erase_if(paths,
                  [&](const ft::Path& path) { return !peer.worker().rail(path.local_rail).up(); });
    return paths;
  }
  for (const auto& route : peer.connection()->failover().routes()) {
    if (route->healthy()) {
      paths.push_back(route->path());
    }
  }
  return paths;
}

bool is_reached_over(const Peer& peer, RailSet rails) {
  return !peer.gone() && peer.address().host != peer.worker().address().host &&
         std::ranges::any_of(usable_paths(peer),
                             [&](const ft::Path& path) { return rails[path.local_rail]; });
}

bool stays(const ft::Path& path, RailSet leaving) {
  return !leaving[path.local_rail] && path.duty != Duty::kDrained;
}

}  // namespace

RailSet rails_called(const Worker& worker, const std::string& name) {
  std::set<uint32_t> connectors;
  add_connectors(name, connectors);
  for (const auto& device : worker.context().devices) {
    if (is_called(device->info().name, name)) {
      connectors.insert(device->info().placement.connector);
    }
  }
  return rails_on(worker, connectors);
}

std::string probe_other_paths(Worker& worker, RailSet rails, Time since) {
  const Time now = Clock::now();
  const auto has_answered = [&](const auto& route) {
    return stays(route->path(), rails) && route->healthy() && !route->stalled(now) &&
           route->last_echoed() >= since;
  };
  std::string doubt;
  worker.for_each_peer([&](Peer& peer) {
    Connection* connection = peer.connection();
    if (connection != nullptr && is_reached_over(peer, rails) &&
        std::ranges::none_of(connection->failover().routes(), has_answered)) {
      connection->ping_soon();
      doubt = "no other path to " + peer.address().name + " answers";
    }
  });
  return doubt;
}

std::string why_not_drain(Worker& worker, RailSet rails) {
  std::string why;
  worker.for_each_peer([&](const Peer& peer) {
    if (why.empty() && is_reached_over(peer, rails) &&
        std::ranges::none_of(usable_paths(peer),
                             [&](const ft::Path& path) { return stays(path, rails); })) {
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
