#include "trials.h"

#include <future>
#include <thread>

#include "address.h"
#include "text.h"

namespace ucxft::inspect {
namespace {

constexpr std::chrono::milliseconds kStep{2};

// A RoCE port may have only a link-local GID, and InfiniBand has no interface.
bool has_ip(const Rail& rail) {
  return !rail.interface.name.empty() && !is_link_local(rail.address);
}

}  // namespace

Trials::Trials(Host& host) {
  try {
    for (unsigned index = 0; index < host.rails.size(); ++index) {
      if (Rail& rail = host.rails[index]; rail.usable()) {
        OnRail& trials = rails_.emplace(index, OnRail{LaneTrial(rail)}).first->second;
        if (has_ip(rail)) {
          trials.packets.emplace(host, rail);
        }
      }
    }
  } catch (const std::runtime_error& error) {
    host.error = concat("The doctor's own trials cannot start",
                        host.first_port != 0 ? " (they take three ports for each rail): " : ": ",
                        error.what());
    host.rails.clear();
    rails_.clear();
  }
}

Observations Trials::run(Circle circle, Seconds patience) {
  circle_ = std::move(circle);
  paths_ = paths_to_try(circle_);
  for (Observation& path : paths_) {
    OnRail& rail = rails_.at(path.rail);
    rail.lanes.start(circle_, path);
    if (has_packets(circle_.near_end(path), circle_.far_end(path))) {
      rail.packets->start(circle_, path);
    }
  }

  const auto now = std::chrono::steady_clock::now;
  const auto start = now();
  auto last_news = start;
  for (size_t missing = missing_results();
       missing > 0 && now() < std::min(last_news + patience, start + kMostPatiences * patience);) {
    std::this_thread::sleep_for(kStep);
    step();
    if (const size_t before = std::exchange(missing, missing_results()); missing < before) {
      last_news = now();
    }
  }
  consult_kernel();
  return paths_;
}

void Trials::serve_during(const std::function<void()>& wait) {
  std::future<void> waiting = std::async(std::launch::async, wait);
  while (waiting.wait_for(kStep) != std::future_status::ready) {
    step();
  }
  waiting.get();
}

void Trials::step() {
  for (auto& [index, rail] : rails_) {
    rail.lanes.step();
    if (rail.packets) {
      rail.packets->step();
    }
  }
}

size_t Trials::missing_results() const {
  size_t missing = 0;
  for (const Observation& path : paths_) {
    const Rail& near = circle_.near_end(path);
    const Rail& far = circle_.far_end(path);
    missing += size_t{!path.lane_delivered} +
               size_t{has_packets(near, far) && path.largest_packet < full_size(near, far)} +
               size_t{near.is_tcp() && path.connect != Connect::kAccepted};
  }
  return missing;
}

void Trials::consult_kernel() {
  Netlink netlink;
  Neighbours neighbours = netlink.neighbours();
  for (Observation& path : paths_) {
    const Rail& near = circle_.near_end(path);
    if (const Rail& far = circle_.far_end(path); has_packets(near, far)) {
      const std::pair key(near.interface.name, far.address.text);
      const NeighbourEntry& neighbour = neighbours[key];
      // The kernel trusts an answer for half a minute, in which the cable may have failed.
      const bool is_old = neighbour.state == Neighbour::kAnswered &&
                          earlier_neighbours_[key].state == Neighbour::kAnswered;
      path.neighbour = is_old ? Neighbour::kUnknown : neighbour.state;
      path.neighbour_mac = neighbour.mac;
      path.has_route = !netlink.route(near.address, far.address, near.interface.name).empty();
      path.way_back = netlink.route(near.address, far.address);
    }
  }
}

}  // namespace ucxft::inspect
