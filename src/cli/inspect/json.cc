#include "json.h"

#include <nlohmann/json.hpp>

namespace ucxft::inspect {

using nlohmann::json;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Greeting, host_name, network_stack, ucxft_version)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Address, text, prefix_bits)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Interface, name, mac, mtu, enabled, strict_reverse_path,
                                   arp_filter, arp_keeps_apart, rivals, way_back)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Contact, worker_address, udp_port, tcp_port, secret)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Rail, name, transport, up, failure_domain, connector, internal,
                                   address, interface, contact)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Host, name, ucxft_version, ucx_version, error, warnings,
                                   lockable_bytes, first_port, last_port, rails)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Observation, rail, peer, peer_rail, lane_delivered,
                                   largest_packet, stray_arrival, connect, neighbour, neighbour_mac,
                                   has_route, way_back)

namespace {

// Names are bytes, and need not be UTF-8.
std::string print(const json& report) {
  return report.dump(2, ' ', false, json::error_handler_t::replace) + "\n";
}

json names_of(const std::set<unsigned>& indexes, const Diagnosis& diagnosis) {
  json names = json::array();
  for (const unsigned index : indexes) {
    names.push_back(diagnosis.hosts[index].name);
  }
  return names;
}

json conclusions(const Diagnosis& diagnosis) {
  json report{{"protected", diagnosis.is_protected},
              {"verdict", diagnosis.verdict},
              {"independent_paths", diagnosis.independent_paths},
              {"findings", json::array()}};
  for (const auto& [finding, places] : diagnosis.findings) {
    report["findings"].push_back({{"fault", name_of(finding.fault)},
                                  {"hosts", names_of(places.hosts, diagnosis)},
                                  {"peers", names_of(places.peers, diagnosis)},
                                  {"problem", finding.problem},
                                  {"fix", finding.fix},
                                  {"command", finding.command}});
  }
  return report;
}

}  // namespace

// CBOR carries any bytes in a string. Each becomes two of the letters a to p.
template <typename Record>
std::string encode(const Record& record) {
  std::string text;
  for (const uint8_t byte : json::to_cbor(record)) {
    text += {static_cast<char>('a' + byte / 16), static_cast<char>('a' + byte % 16)};
  }
  return text;
}

template <typename Record>
Record decode(const std::string& text) {
  std::vector<uint8_t> bytes;
  for (size_t at = 0; at + 1 < text.size(); at += 2) {
    bytes.push_back((text[at] - 'a') * 16 + (text[at + 1] - 'a'));
  }
  return json::from_cbor(bytes).get<Record>();
}

template std::string encode(const Greeting&);
template std::string encode(const Roster&);
template std::string encode(const Host&);
template std::string encode(const Observations&);
template Greeting decode(const std::string&);
template Roster decode(const std::string&);
template Host decode(const std::string&);
template Observations decode(const std::string&);

std::string info_json(const Diagnosis& diagnosis) {
  const Host& host = diagnosis.hosts.front();
  json report = conclusions(diagnosis);
  report.update({{"host", host.name},
                 {"ucxft_version", host.ucxft_version},
                 {"ucx_version", host.ucx_version},
                 {"rails", json::array()}});
  for (const Rail& rail : host.rails) {
    report["rails"].push_back({{"name", rail.name},
                               {"transport", rail.transport},
                               {"state", rail.up ? "up" : "down"},
                               {"megabits", rail.megabits},
                               {"far", rail.far},
                               {"failure_domain", rail.failure_domain},
                               {"backup", rail.backup},
                               {"leaves_host", !rail.internal},
                               {"mode", rail.mode},
                               {"mode_reason", rail.mode_reason},
                               {"interface", rail.interface.name},
                               {"address", rail.address.text}});
  }
  return print(report);
}

std::string doctor_json(const Diagnosis& diagnosis) {
  json report = conclusions(diagnosis);
  report.update(
      {{"hosts", diagnosis.hosts.size()}, {"pairs", diagnosis.pairs}, {"proved", json::array()}});
  for (const auto& [proof, pairs] : diagnosis.proofs) {
    report["proved"].push_back({{"rail", proof.rail},
                                {"peer_rail", proof.peer_rail},
                                {"transport", proof.transport},
                                {"pairs", pairs}});
  }
  return print(report);
}

}  // namespace ucxft::inspect
