// The faults of a scenario. Those of control messages and of invalidation are in its Conditions.

#include "sim/scenario.h"
#include "ucp/worker.h"

namespace ucxft::sim {
namespace {

Mark second_failure("a second failure strikes inside a recovery");
Mark changed_address("an address changes");
Mark drained_rail("a rail is drained");
Mark one_way_hole("a hole goes one way only");
Mark total_outage("every rail of a host is down");
Mark stopped_process("a process is stopped");
Mark killed_process("a process is killed");
Mark isolated_process("a host is cut off for good");
Mark one_path_left("only one path comes back");
Mark crossed_path_left("only a crossed path comes back");

Duration draw_length() {
  return dice().percent(97) ? dice().spread(50us, 100ms) : dice().spread(100ms, 3s);
}

}  // namespace

void Scenario::cut(Port& port, Duration time) {
  const auto [name, cut] = dice().one_of<std::pair<const char*, Cut>>(
      {{"carrier loss", {&port, {&Port::no_carrier}}},
       {"carrier loss", {&port, {&Port::no_carrier}}},
       {"hole", {&port, {&Port::drops_input, &Port::drops_output}}},
       {"hole inwards", {&port, {&Port::drops_input}}},
       {"hole outwards", {&port, {&Port::drops_output}}}});
  trace("FAULT: %s at h%u %s for %.3f ms", name, port.host.number, port.info.name.c_str(),
        to_milliseconds(time));
  one_way_hole.count += cut.counters[0] != &Port::no_carrier && cut.counters[1] == nullptr ? 1 : 0;
  for (const auto counter : cut.counters) {
    if (counter != nullptr) {
      ++(port.*counter);
    }
  }
  port.notify();
  cuts_[++cuts_made_] = cut;
  after(time, [this, number = cuts_made_] { mend(number); });
}

void Scenario::mend(uint64_t cut) {
  if (const auto entry = cuts_.extract(cut)) {
    Port& port = *entry.mapped().port;
    trace("a fault at h%u %s ends", port.host.number, port.info.name.c_str());
    for (const auto counter : entry.mapped().counters) {
      if (counter != nullptr) {
        --(port.*counter);
      }
    }
    port.notify();
  }
}

void Scenario::reset_lane(Process& victim) {
  std::vector<SimLane*> busy;
  std::vector<SimLane*> all;
  for (const Port* port : victim.ports) {
    if (port->rail != nullptr) {
      port->rail->lanes.for_each([&](SimLane& lane) {
        all.push_back(&lane);
        if (lane.progress().busy) {
          busy.push_back(&lane);
        }
      });
    }
  }
  if (!all.empty()) {
    SimLane& lane = *dice().pick(busy.empty() || dice().percent(20) ? all : busy);
    trace("FAULT: reset at h%u %s of the lane to h%u", victim.number, lane.port.info.name.c_str(),
          lane.remote_port.host.number);
    lane.reset("reset");
  }
}

// Of one host only, and only once it is in touch with all: otherwise nobody could tell the news.
void Scenario::change_address() {
  Process& host = processes_.front();
  bool in_touch = host.alive();
  if (in_touch) {
    host.internals().for_each_peer(
        [&](Peer& peer) { in_touch = in_touch && peer.connection() != nullptr; });
  }
  if (in_touch) {
    Port& port = *dice().pick(host.ports);
    trace("FAULT: the address of h0 %s changes", port.info.name.c_str());
    ++changed_address.count;
    ++port.moves;
    port.notify();
  }
}

// Even the last one: the command refuses that, but another path may fail a moment later.
void Scenario::drain_rail(Process& host) {
  const size_t rail = dice().below(host.ports.size());
  const auto set = [&host, rail](bool drained) {
    if (host.alive()) {
      trace("h%u %s its rail %zu", host.number, drained ? "drains" : "undrains", rail);
      drained_rail.count += drained ? 1 : 0;
      host.internals().set_drained(rail, drained);
      host.ports[rail]->notify();
    }
  };
  set(true);
  after(draw_length(), [set] { set(false); });
}

void Scenario::inject_fault(Process& victim) {
  const uint64_t choice = dice().below(100);
  if (choice < 35) {
    reset_lane(victim);
  } else if (choice < 38) {
    change_address();
  } else if (choice < 46) {
    drain_rail(victim);
  } else if (choice < 85) {
    cut(*dice().pick(victim.ports), draw_length());
  } else if (choice < 92) {
    ++total_outage.count;
    for (Port* port : victim.ports) {
      cut(*port, draw_length());
    }
  } else {
    const Duration time = draw_length();
    trace("FAULT: h%u stops for %.3f ms", victim.number, to_milliseconds(time));
    ++stopped_process.count;
    victim.stop_for(time);
  }
}

void Scenario::inject_casualty(Process& victim) {
  if (!victim.alive()) {
    return;
  }
  // A peer that misses its goodbye can only say that it is gone.
  world().may_log_errors = true;
  const uint64_t choice = dice().below(100);
  if (choice < 70) {
    Application& application = applications_[victim.number];
    application.wants_to_exit = true;
    application.burst = longest_burst_;
    victim.wake();
    after(dice().spread(1us, 100us), [this, &victim] { inject_fault(victim); });
    return;
  }
  for_each_flow_from(victim, [&](Flow& out) { excuse(victim, out.to); });
  if (choice < 88) {
    // While it is stopped its lanes acknowledge questions, which then nobody answers.
    const Duration agony = dice().percent(30) ? Duration{} : draw_length();
    victim.stop_for(agony);
    after(agony * 9 / 10, [&victim] {
      if (victim.alive()) {
        trace("FAULT: h%u is killed", victim.number);
        ++killed_process.count;
        victim.kill();
      }
    });
  } else {
    trace("FAULT: h%u is cut off for good", victim.number);
    ++isolated_process.count;
    for (Port* port : victim.ports) {
      ++(dice().percent(50) ? port->drops_input : port->drops_output);
    }
  }
}

void Scenario::inject_fault_after(Duration delay, const Host& victim) {
  after(delay, [this, &victim] {
    if (faults_allowed_) {
      inject_fault(processes_[victim.number]);
    }
  });
}

void Scenario::on_recovery_step(const Host& one, const Host& other) {
  if (!faults_allowed_ || second_failures_left_ == 0) {
    return;
  }
  if (dice().percent(second_failures_)) {
    --second_failures_left_;
    ++second_failure.count;
    inject_fault_after(dice().spread(100ns, 3 * network_.conditions.latency),
                       dice().percent(50) ? one : other);
  }
  // New operations must wait behind the replay.
  if (dice().percent(10)) {
    applications_[one.number].burst += 3;
    processes_[one.number].wake();
  }
}

// The faults run out by themselves. In some runs most rails then fail for good.
void Scenario::heal() {
  faults_allowed_ = false;
  if (!casualties_ || dice().percent(50)) {
    return;
  }
  std::vector<const Port*> kept;
  kept.reserve(processes_.size());
  const uint32_t subnet = dice().below(common_rails_);
  for (const Process& process : processes_) {
    kept.push_back(*std::ranges::find(process.ports, subnet, &Port::subnet));
  }
  const Port* other = dice().pick(processes_.front().ports);
  if (network_.conditions.routed && other->info.kind == kept[0]->info.kind && other != kept[0]) {
    ++crossed_path_left.count;
    kept[0] = other;
  }
  ++one_path_left.count;
  for (Port& port : network_.ports) {
    if (&port != kept[port.host.number] && dice().percent(85)) {
      cut(port, 1h);
    }
  }
  // Each pair must find its last path for new traffic too.
  for (Process& process : processes_) {
    applications_[process.number].burst += dice().below(longest_burst_);
    process.wake();
  }
}

}  // namespace ucxft::sim
