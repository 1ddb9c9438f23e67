#include "doctor.h"

#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <thread>

#include "exchange.h"
#include "json.h"
#include "survey.h"
#include "text.h"
#include "trials.h"

namespace ucxft::inspect {
namespace {

// A driver, a launcher or another rank may hang in a call that has no time limit.
class Watchdog {
 public:
  // The cause is printed if the next call has not come within `limit`.
  void expect(Seconds limit, std::string cause) {
    const std::scoped_lock lock(mutex_);
    limit_ = limit;
    cause_ = std::move(cause);
    ++steps_;
    changed_.notify_one();
  }

 private:
  void watch(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (!stop.stop_requested()) {
      const auto has_stepped = [this, before = steps_] { return steps_ != before; };
      if (!changed_.wait_for(lock, stop, limit_, has_stepped) && !stop.stop_requested()) {
        fputs(cause_.c_str(), stderr);
        _exit(kCannotTell);
      }
    }
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  Seconds limit_ = std::chrono::hours(1);
  std::string cause_;
  unsigned steps_ = 0;
  std::jthread thread_{std::bind_front(&Watchdog::watch, this)};
};

// Null if there is no launcher.
std::unique_ptr<Exchange> join_launcher() {
  std::unique_ptr<Exchange> exchange = join_pmi();
  if (!exchange) {
    exchange = join_pmix();
  }
  // Each rank would call its own host ready, which reads like a proof.
  for (const char* variable : {"SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (const char* ranks = getenv(variable);
        !exchange && ranks != nullptr && ranks != std::string_view("1")) {
      throw std::runtime_error(
          "the launcher offers neither PMIx nor PMI; with srun, add --mpi=pmix or --mpi=pmi2");
    }
  }
  return exchange;
}

// The first rank of each host does its work. All ranks take part in every fence.
class Examination {
 public:
  explicit Examination(const Patience& patience) : patience_(patience) {}

  void run(const std::function<void(const Diagnosis&)>& show) {
    begin("reaching the launcher");
    exchange_ = join_launcher();
    if (!exchange_) {
      begin("opening the rails");
      show(examine_host());
      return;
    }
    const Roster roster = meet();
    if (!roster.empty()) {
      try_paths(roster);
    }
    // A launcher may end all ranks when one fails, so by now they must have closed their rails.
    fence();
    if (exchange_->rank() == 0) {
      begin("collecting the results");
      show(roster.empty()
               ? diagnose_versions(greeters_)
               : diagnose(gather<Host>(roster, "host"), gather<Observations>(roster, "seen")));
    }
    fence();
    exchange_->leave();
  }

 private:
  void begin(const std::string& step, Seconds extra = {}) {
    watchdog_.expect(
        Seconds(patience_.rank_seconds) + extra,
        concat("ucxft: the doctor gave up ", step, " on ", own_.host_name, "; see --wait\n"));
  }

  // A rank that is stuck by itself speaks first. Then one says so for all that wait, or the next.
  void fence(Seconds extra = {}) {
    const unsigned turn = std::min(exchange_->rank(), 2U) + 1;
    watchdog_.expect(Seconds(patience_.rank_seconds + turn) + extra,
                     turn > 2
                         ? ""
                         : "ucxft: the doctor gave up waiting for the other ranks. Each must run "
                           "'ucxft doctor'; see --wait\n");
    exchange_->fence();
  }

  template <typename Record>
  Record get(unsigned rank, const std::string& key) {
    return decode<Record>(exchange_->get(rank, key));
  }

  template <typename Record>
  std::vector<Record> gather(const Roster& roster, const std::string& key) {
    std::vector<Record> records;
    for (const unsigned rank : roster) {
      records.push_back(get<Record>(rank, key));
    }
    return records;
  }

  // Empty if ucxft's versions differ, since the later records may then differ too.
  Roster meet() {
    exchange_->put("greeting", encode(own_));
    fence();
    if (exchange_->rank() == 0) {
      exchange_->put("roster", encode(draw_up_roster()));
    }
    fence();
    return get<Roster>(0, "roster");
  }

  Roster draw_up_roster() {
    Roster roster;
    std::set<std::string> known;
    bool alike = true;
    for (unsigned rank = 0; rank < exchange_->size(); ++rank) {
      const auto greeting = get<Greeting>(rank, "greeting");
      if (known.insert(greeting.network_stack + greeting.ucxft_version).second) {
        roster.push_back(rank);
        greeters_.push_back({greeting.host_name, greeting.ucxft_version});
        alike = alike && greeting.ucxft_version == own_.ucxft_version;
      }
    }
    return alike ? roster : Roster();
  }

  void try_paths(const Roster& roster) {
    const Seconds path_patience(patience_.path_seconds);
    const Seconds longest_trial = Trials::kMostPatiences * path_patience;
    const auto place = std::ranges::find(roster, exchange_->rank());
    if (place == roster.end()) {
      fence();
      fence(longest_trial);
      return;
    }
    begin("opening the rails");
    Circle circle{static_cast<unsigned>(place - roster.begin())};
    Host& host = circle.hosts[circle.self] = survey();
    Trials trials(host);
    exchange_->put("host", encode(host));
    fence();

    begin("trying the paths", longest_trial);
    for (const unsigned partner : partners_of(circle.self, roster.size())) {
      circle.hosts[partner] = get<Host>(roster[partner], "host");
    }
    exchange_->put("seen", encode(trials.run(std::move(circle), path_patience)));
    trials.serve_during([&] { fence(longest_trial); });
    begin("closing the rails");
  }

  Patience patience_;
  Greeting own_ = greet();
  Watchdog watchdog_;
  std::unique_ptr<Exchange> exchange_;
  std::vector<Host> greeters_;  // on rank 0
};

}  // namespace

void examine(const Patience& patience, const std::function<void(const Diagnosis&)>& show) {
  Examination(patience).run(show);
}

Diagnosis examine_host() { return diagnose({survey()}, {{}}); }

}  // namespace ucxft::inspect
