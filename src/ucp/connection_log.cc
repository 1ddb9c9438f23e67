#include "common/log.h"
#include "ucp/connection.h"
#include "ucp/monitor/summary.h"
#include "ucp/worker.h"

namespace ucxft {

const char* Connection::rail_name(const ft::Path& path) const {
  return worker_.context().devices[path.local_rail]->info().name.c_str();
}

std::string Connection::describe() const {
  const Time now = Clock::now();
  std::string text;
  for (const auto& route : failover_.routes()) {
    if (!route->is_wanted()) {
      continue;
    }
    const bool stalled = route->healthy() && route->stalled(now);
    text += std::string(text.empty() ? "" : ", ") + rail_name(route->path()) + " " +
            (stalled ? "stalled" : to_string(route->slot().state()));
    if (!rail_is_up(route->path())) {
      text += " (no carrier)";
    } else if (failover_.local_outage()) {
      for (const std::string& note : {route->healthy() ? "" : route->slot().cause(),
                                      worker_.roll_call().explain(peer_, route->path().id, now)}) {
        text += note.empty() ? "" : " (" + note + ")";
      }
    }
  }
  return text;
}

// A drained rail is meant to be unplugged, unless it was the last resort.
void Connection::on_failover(const ft::FailoverReport& report) {
  worker_.roll_call().on_trouble(peer_);
  const bool expected =
      report.path.duty == Duty::kDrained && report.replayed == 0 && report.moved_to != nullptr;
  const monitor::Event event{
      .type = UCXFT_EVENT_FAILOVER,
      .rail = rail_name(report.path),
      .peer = peer_.address().name,
      .cause = report.cause,
      .moved_to = report.moved_to != nullptr ? rail_name(*report.moved_to) : "",
      .replayed = report.replayed,
      .duration = report.pause};
  UCXFT_EVENT(worker_.log_level(expected ? UCS_LOG_LEVEL_DIAG : UCS_LOG_LEVEL_WARN),
              "failover: host=%s rail=%s peer=%s cause=\"%s\" mode=%s replayed=%zu "
              "pause=%.1fms to=%s",
              worker_.host_name().c_str(), event.rail.c_str(), event.peer.c_str(),
              event.cause.c_str(), uses_tokens(report.path) ? "token" : "sw", event.replayed,
              to_milliseconds(event.duration),
              event.moved_to.empty() ? "none" : event.moved_to.c_str());
  if (!expected && !event.cause.ends_with(kCancelled)) {
    worker_.ledger().record(report.path.local_rail, event);
    monitor::add_to_summary(worker_.host_name(), event);
  }
}

void Connection::on_recovery(const ft::Path& path, const std::string& cause, Duration down) {
  const bool expected = path.duty == Duty::kDrained;
  UCXFT_EVENT(worker_.log_level(expected ? UCS_LOG_LEVEL_DIAG : UCS_LOG_LEVEL_WARN),
              "recovery: host=%s rail=%s peer=%s cause=\"%s\" down=%.1fms",
              worker_.host_name().c_str(), rail_name(path), peer_.address().name.c_str(),
              cause.c_str(), to_milliseconds(down));
  if (!expected && !cause.ends_with(kCancelled)) {
    worker_.ledger().record(path.local_rail, {.type = UCXFT_EVENT_RECOVERY,
                                              .rail = rail_name(path),
                                              .peer = peer_.address().name,
                                              .cause = cause,
                                              .duration = down});
  }
}

void Connection::on_long_outage(Duration length) {
  UCXFT_EVENT(worker_.log_level(UCS_LOG_LEVEL_WARN),
              "waiting: host=%s peer=%s for=%.0fs lanes=\"%s\" work=\"%s\"",
              worker_.host_name().c_str(), peer_.address().name.c_str(),
              to_milliseconds(length) / 1000, describe().c_str(), peer_.describe_work().c_str());
}

void Connection::on_peer_gone(ucs_status_t status, const std::string& cause) {
  const bool notable = status != UCS_OK || peer_.has_unfinished_work();
  // A peer that we never spoke to had nobody to say goodbye to.
  const bool used = failover_.liveness().ever_heard() || peer_.has_unfinished_work();
  UCXFT_EVENT(worker_.log_level(status != UCS_OK && used ? UCS_LOG_LEVEL_ERROR
                                : notable                ? UCS_LOG_LEVEL_DIAG
                                                         : UCS_LOG_LEVEL_DEBUG),
              "peer gone: host=%s peer=%s cause=\"%s\"", worker_.host_name().c_str(),
              peer_.address().name.c_str(), cause.c_str());
  peer_.on_gone(status);
}

}  // namespace ucxft
