#include <unistd.h>

#include <algorithm>
#include <iomanip>
#include <nlohmann/json.hpp>
#include <sstream>

#include "status.h"

namespace ucxft::cli {
namespace {

using Row = std::vector<std::string>;

std::string size_text(double bytes) {
  constexpr std::array kUnits{"B", "kB", "MB", "GB", "TB", "PB"};
  size_t unit = 0;
  for (; bytes >= 1000 && unit + 1 < kUnits.size(); ++unit) {
    bytes /= 1000;
  }
  std::ostringstream text;
  text << std::fixed << std::setprecision(unit == 0 ? 0 : 1) << bytes << ' ' << kUnits[unit];
  return text.str();
}

const RailStatus* find_rail(const Jobs& jobs, const JobStatus& like, const std::string& name) {
  const auto job = std::ranges::find_if(
      jobs, [&](const JobStatus& other) { return other.id == like.id && other.user == like.user; });
  if (job == jobs.end()) {
    return nullptr;
  }
  const auto rail = std::ranges::find(job->rails, name, &RailStatus::name);
  return rail != job->rails.end() ? &*rail : nullptr;
}

Row describe(const RailStatus& rail, const RailStatus* earlier, double seconds) {
  const auto traffic = [&](uint64_t RailStatus::* bytes) {
    // A total falls when a worker ends.
    const bool has_rate = earlier != nullptr && earlier->*bytes <= rail.*bytes;
    return size_text(rail.*bytes) +
           (has_rate ? " (" + size_text((rail.*bytes - earlier->*bytes) / seconds) + "/s)" : "");
  };
  return {rail.name,
          rail.state + (rail.backup ? " (backup)" : ""),
          rail.transport + "/" + rail.mode,
          traffic(&RailStatus::bytes_sent),
          traffic(&RailStatus::bytes_received),
          std::to_string(rail.failovers),
          rail.failovers > 0
              ? rail.last_cause + ", to " + rail.last_peer + ", " +
                    std::to_string(static_cast<long>(rail.last_seconds_ago)) + " s ago"
              : "-"};
}

void print_rows(std::ostream& out, const std::vector<Row>& rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i) {
      widths[i] = std::max(widths[i], row[i].size());
    }
  }
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      out << "  " << std::left << std::setw(widths[i]) << row[i];
    }
    out << '\n';
  }
}

// `print` gets the start of a sample, up to its last label.
template <typename Print>
void print_metric(std::ostream& out, const Jobs& jobs, const std::string& name, const char* type,
                  const char* help, Print print) {
  out << "# HELP " << name << ' ' << help << "\n# TYPE " << name << ' ' << type << '\n';
  for (const JobStatus& job : jobs) {
    for (const RailStatus& rail : job.rails) {
      std::ostringstream start;
      // Prometheus keeps the label "job" for itself.
      start << name << "{job_id=" << std::quoted(job.id) << ",user=" << std::quoted(job.user)
            << ",rail=" << std::quoted(rail.name);
      print(start.str(), rail);
    }
  }
}

}  // namespace

void print_table(std::ostream& out, const Jobs& jobs, const Jobs& earlier, double seconds) {
  if (jobs.empty()) {
    out << "No job" << (getuid() == 0 ? "" : " of yours") << " uses ucxft on this host.\n";
  }
  for (const JobStatus& job : jobs) {
    out << "job " << job.id << ": " << job.program << ", user " << job.user << ", "
        << job.pids.size() << (job.pids.size() == 1 ? " process\n" : " processes\n");
    std::vector<Row> rows{{"RAIL", "STATE", "MODE", "SENT", "RECEIVED", "FAILOVERS", "LAST CAUSE"}};
    for (const RailStatus& rail : job.rails) {
      rows.push_back(describe(rail, find_rail(earlier, job, rail.name), seconds));
    }
    job.rails.empty() ? void(out << "  It uses no network rail.\n") : print_rows(out, rows);
  }
}

void print_json(std::ostream& out, const Jobs& jobs) {
  nlohmann::json all = nlohmann::json::array();
  for (const JobStatus& job : jobs) {
    all.push_back({{"id", job.id},
                   {"user", job.user},
                   {"program", job.program},
                   {"pids", job.pids},
                   {"rails", job.rails}});
  }
  out << nlohmann::json{{"jobs", all}} << '\n';
}

void print_prometheus(std::ostream& out, const Jobs& jobs) {
  print_metric(out, jobs, "ucxft_rail_state", "gauge", "1 for the state that the rail is in.",
               [&](const std::string& start, const RailStatus& rail) {
                 for (const char* state : kRailStates) {
                   out << start << ",state=\"" << state << "\"} " << (rail.state == state) << '\n';
                 }
               });
  const auto counter = [&](const char* name, const char* help, uint64_t RailStatus::* value) {
    print_metric(out, jobs, name, "counter", help,
                 [&](const std::string& start, const RailStatus& rail) {
                   out << start << "} " << rail.*value << '\n';
                 });
  };
  counter("ucxft_rail_sent_bytes_total", "Bytes that the job sent.", &RailStatus::bytes_sent);
  counter("ucxft_rail_received_bytes_total", "Bytes that the job received.",
          &RailStatus::bytes_received);
  counter("ucxft_rail_failovers_total", "Lanes that were lost.", &RailStatus::failovers);
}

}  // namespace ucxft::cli
