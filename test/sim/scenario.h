#pragma once

#include <deque>

#include "sim/flow.h"

namespace ucxft::sim {

// A job that the world's seed draws: its hosts, rails and traffic (scenario.cc), and its faults
// (faults.cc).
class Scenario final : Network::Observer {
 public:
  // A `steady` one can go on for ever in little memory: no process leaves or dies, every token
  // can be read, and messages are short.
  explicit Scenario(bool steady);

  // Each is a burst of traffic and a fault in the midst of it.
  void run_episodes(unsigned count);

  // Brings back one path or all, and checks that everything finishes.
  void settle();

  // Closes and destroys everything.
  void finish();

 private:
  // What a process's owner does.
  struct Application {
    unsigned burst = 0;  // operations to start
    Time receives_from;
    bool wants_to_exit = false;
  };

  void add_process(const std::vector<DeviceInfo>& rails, const Settings& settings);
  [[nodiscard]] Flow& flow(const Host& from, const Host& to);
  void for_each_flow_from(const Process& process, const std::function<void(Flow&)>& visit);

  bool act(Process& process);
  void start_operation(Process& process);
  void flush_worker(Process& process);
  void exit(Process& process);
  void excuse(const Host& one, const Host& other);
  [[nodiscard]] std::string waiting_for();
  [[nodiscard]] Duration patience() const;

  void on_delivery(const Host& from, const Host& to) override;
  void on_purge(const Host& from, const Host& to) override;
  void on_put_in_doubt(const Host& from, const Host& to) override;

  // faults.cc
  void on_recovery_step(const Host& one, const Host& other) override;
  void inject_fault(Process& victim);
  void inject_fault_after(Duration delay, const Host& victim);
  void inject_casualty(Process& victim);
  void change_address();
  void drain_rail(Process& host);
  void reset_lane(Process& victim);
  void cut(Port& port, Duration time);
  void heal();

  const bool casualties_;
  Network network_;
  std::deque<Process> processes_;
  std::vector<Application> applications_;
  std::vector<std::unique_ptr<Flow>> flows_;  // for each pair; null from a process to itself
  unsigned longest_burst_;
  unsigned fences_;           // in percent of the operations
  unsigned second_failures_;  // in percent of the steps of a recovery
  unsigned second_failures_left_ = 0;
  unsigned deliveries_until_fault_ = 0;
  uint32_t common_rails_;  // every host has a rail in each of these subnets

  struct Cut {
    Port* port;
    std::array<unsigned Port::*, 2> counters;
  };
  void mend(uint64_t cut);

  std::map<uint64_t, Cut> cuts_;
  uint64_t cuts_made_ = 0;
  bool faults_allowed_ = false;
};

}  // namespace ucxft::sim
