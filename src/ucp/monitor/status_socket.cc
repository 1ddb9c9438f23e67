#include "ucp/monitor/status_socket.h"

#include <nlohmann/json.hpp>

#include "common/error.h"
#include "common/job.h"
#include "common/socket_option.h"
#include "ucp/monitor/drain.h"
#include "ucp/monitor/report.h"
#include "ucp/worker.h"
#include "ucxft/detail/rail_status.h"
#include "ucxft/detail/status_socket.h"

namespace ucxft::monitor {
namespace {

using nlohmann::json;

RailStatus describe(const RailReport& rail) {
  static constexpr std::array kStates{"up", "down", "draining", "drained", "degraded"};
  const Ledger::Totals& totals = rail.totals;
  return {.name = rail.device.name,
          .transport = rail.device.transport,
          .state = kStates.at(rail.state),
          .mode = rail.mode(),
          .backup = rail.device.backup,
          .bytes_sent = rail.traffic.sent,
          .bytes_received = rail.traffic.received,
          .failovers = totals.failovers,
          .last_cause = totals.last_cause,
          .last_peer = totals.last_peer,
          .last_seconds_ago =
              totals.failovers > 0 ? to_milliseconds(Clock::now() - totals.last_at) / 1000 : 0};
}

json answer(Worker& worker, const json& request) {
  json reply{{"program", program_invocation_short_name},
             {"known", json::array()},
             {"chosen", json::array()},
             {"rails", json::array()}};
  const std::string verb = request.at("request");
  RailSet chosen;
  for (const std::string& name : request.value("rails", std::vector<std::string>())) {
    const RailSet rails = rails_called(worker, name);
    chosen |= rails;
    if (rails.any()) {
      reply["known"].push_back(name);
    }
  }
  if (verb == "probe") {
    const std::chrono::milliseconds age(request.at("within_ms").get<uint32_t>());
    reply["doubt"] = probe_other_paths(worker, chosen, Clock::now() - age);
  }
  if (verb == "may_drain" || verb == "probe" || verb == "drain") {
    reply["refusal"] = why_not_drain(worker, chosen);
  } else if (verb != "status" && verb != "undrain") {
    return {{"error", "unknown request"}};
  }
  if (verb == "undrain" || (verb == "drain" && reply["refusal"].get<std::string>().empty())) {
    set_drained(worker, chosen, verb == "drain");
  }
  for (size_t i = 0; i < chosen.size(); ++i) {
    if (chosen[i]) {
      reply["chosen"].push_back(worker.device_info(i).name);
    }
  }
  std::ranges::transform(report_rails(worker), std::back_inserter(reply["rails"]), describe);
  return reply;
}

json answer(Worker& worker, const SignedDatagram& request) {
  if (request.sender.uid != 0 && request.sender.uid != getuid()) {
    return {{"error", "permission denied"}};
  }
  try {
    return answer(worker, json::parse(request.text));
  } catch (const json::exception& error) {
    return {{"error", error.what()}};
  }
}

}  // namespace

StatusSocket::StatusSocket(Worker& worker)
    : worker_(worker),
      job_(job_id().empty() ? "pid-" + std::to_string(getpid()) : job_id()),
      socket_(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
  const AbstractName name(std::string(kStatusSocketPrefix) + std::to_string(getuid()) + "/" +
                          std::to_string(getpid()) + "/" + std::to_string(worker.address().worker));
  if (!socket_ || bind(socket_.get(), name.get(), name.size) != 0 ||
      !set_option(socket_, SOL_SOCKET, SO_PASSCRED, 1)) {
    throw_errno("cannot open the status socket");
  }
  worker.poller().add(socket_.get(), *this);
  inherit_drains(worker);
}

StatusSocket::~StatusSocket() { worker_.poller().remove(socket_.get(), *this); }

unsigned StatusSocket::on_ready(uint32_t /*events*/) {
  if (const auto request = SignedDatagram::receive(socket_.get())) {
    json reply = answer(worker_, *request);
    reply["version"] = kStatusVersion;
    if (!reply.contains("error")) {
      reply["job"] = job_;
    }
    const std::string text = reply.dump(-1, ' ', false, json::error_handler_t::replace);
    sendto(socket_.get(), text.data(), text.size(), MSG_NOSIGNAL, request->source.get(),
           request->source.size);
  }
  return 0;
}

}  // namespace ucxft::monitor
