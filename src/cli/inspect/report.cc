#include "report.h"

#include "text.h"

namespace ucxft::inspect {
namespace {

// --json has the rest.
constexpr size_t kMostHosts = 8;
constexpr size_t kMostOfAKind = 8;

using Row = std::vector<std::string>;

std::string table(const std::vector<Row>& rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::string text;
  for (const Row& row : rows) {
    for (size_t column = 0; column + 1 < row.size(); ++column) {
      text.append(row[column]).append(widths[column] + 2 - row[column].size(), ' ');
    }
    text.append(row.back()).append("\n");
  }
  return text;
}

std::string speed(uint32_t megabits) {
  return megabits >= 1000 ? concat(megabits / 1000.0, " Gb/s") : concat(megabits, " Mb/s");
}

std::string host_list(const std::set<unsigned>& indexes, const Diagnosis& diagnosis) {
  if (indexes.size() > kMostHosts && indexes.size() == diagnosis.hosts.size()) {
    return concat("all ", indexes.size(), " hosts");
  }
  std::vector<std::string> names;
  for (const unsigned index : indexes) {
    if (names.size() == kMostHosts) {
      return concat(join(names), " and ", indexes.size() - kMostHosts, " more");
    }
    names.push_back(diagnosis.hosts[index].name);
  }
  return join(names);
}

std::string conclusions(const Diagnosis& diagnosis) {
  std::string text;
  std::map<Fault, size_t> counts;
  for (const auto& [finding, places] : diagnosis.findings) {
    const char* name = name_of(finding.fault);
    if (const size_t before = counts[finding.fault]++; before >= kMostOfAKind) {
      text += before == kMostOfAKind ? concat("\nThere is more of ", name, "; see --json.\n") : "";
      continue;
    }
    const bool has_peers = !places.peers.empty() && places.peers != places.hosts;
    text += concat("\n", name, " on ", host_list(places.hosts, diagnosis),
                   has_peers ? " (seen with " + host_list(places.peers, diagnosis) + ")" : "",
                   "\n  ", finding.problem, "\n  Fix: ", finding.fix, "\n",
                   finding.command.empty() ? "" : "    " + finding.command + "\n");
  }
  const char* outcome = !diagnosis.is_protected ? "NOT PROTECTED"
                        : diagnosis.pairs == 0  ? "READY"
                                                : "PROTECTED";
  return concat(text, "\n", outcome, ": ", diagnosis.verdict, "\n");
}

}  // namespace

std::string info_text(const Diagnosis& diagnosis) {
  const Host& host = diagnosis.hosts.front();
  std::vector<Row> rows{
      {"RAIL", "TRANSPORT", "STATE", "SPEED", "LOCALITY", "DOMAIN", "ROLE", "MODE", "WHY"}};
  std::map<uint32_t, size_t> domains;  // numbered, as the library's ids are hashes
  for (const Rail& rail : host.rails) {
    const size_t domain = domains.emplace(rail.failure_domain, domains.size()).first->second;
    rows.push_back({rail.name, rail.transport,
                    rail.up                     ? "up"
                    : rail.address.text.empty() ? "no address"
                                                : "down",
                    rail.up && !rail.internal ? speed(rail.megabits) : "-",
                    rail.far ? "far" : "near", std::to_string(domain),
                    rail.internal ? "internal"
                    : rail.backup ? "backup"
                                  : "data",
                    rail.mode, rail.mode_reason});
  }
  return concat("ucxft ", host.ucxft_version, " with UCX ", host.ucx_version, " on ", host.name,
                "\n", host.rails.empty() ? "" : "\n" + table(rows), conclusions(diagnosis));
}

std::string doctor_text(const Diagnosis& diagnosis) {
  std::string text = "ucxft doctor on " + counted(diagnosis.hosts.size(), "host") + "\n";
  size_t lines = 0;
  for (const auto& [proof, pairs] : diagnosis.proofs) {
    if (++lines > kMostOfAKind) {
      text += concat("  and ", diagnosis.proofs.size() - kMostOfAKind, " more; see --json\n");
      break;
    }
    text += concat("  proved ", proof.rail, " to ", proof.peer_rail, " (", proof.transport,
                   ") for ", pairs, " of ", counted(diagnosis.pairs, "pair"), "\n");
  }
  return text + conclusions(diagnosis);
}

}  // namespace ucxft::inspect
