#include "ucp/monitor/summary.h"

#include <poll.h>

#include <cinttypes>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <set>

#include "common/job.h"
#include "common/log.h"
#include "common/socket_option.h"
#include "ucp_ft/lane_slot.h"
#include "ucxft/detail/status_socket.h"
#include "ucxft/detail/text.h"

namespace ucxft::monitor {
namespace {

using nlohmann::json;

// Ranks leave together, from a barrier. One that is later than this speaks for itself.
constexpr Duration kCollectFor = std::chrono::milliseconds(200);
constexpr timeval kLongestWait{.tv_sec = 1};
constexpr size_t kMostPeerNames = 4;

struct RailTally {
  uint64_t failovers = 0;
  std::set<std::string> peers;  // hosts; one more than are shown
  std::string last_cause;
  int64_t last_at = 0;

  void add(const RailTally& other) {
    failovers += other.failovers;
    peers.insert(other.peers.begin(), other.peers.end());
    while (peers.size() > kMostPeerNames + 1) {
      peers.erase(std::prev(peers.end()));
    }
    if (other.last_at >= last_at) {
      last_cause = other.last_cause;
      last_at = other.last_at;
    }
  }
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RailTally, failovers, peers, last_cause, last_at)

using Tally = std::map<std::string, RailTally>;

struct Summary {
  std::mutex mutex;
  std::string host;
  Tally rails;
  pid_t process = 0;  // a forked child has a copy
};

// Never destroyed: it is used after the static objects are.
Summary& summary() {
  static auto* const instance = new Summary;
  return *instance;
}

FileDescriptor signed_socket() {
  FileDescriptor result(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  set_option(result, SOL_SOCKET, SO_PASSCRED, 1);
  set_option(result, SOL_SOCKET, SO_SNDTIMEO, kLongestWait);
  return result;
}

// True once the collector, which must be our own user's, has it.
bool hand_over(const AbstractName& collector, const Tally& tally) {
  const FileDescriptor socket = signed_socket();
  const std::string text = json(tally).dump(-1, ' ', false, json::error_handler_t::replace);
  pollfd answered{socket.get(), POLLIN, 0};
  if (connect(socket.get(), collector.get(), collector.size) != 0 ||
      send(socket.get(), text.data(), text.size(), MSG_NOSIGNAL) < 0 ||
      poll(&answered, 1, kLongestWait.tv_sec * 1000) != 1) {
    return false;
  }
  const auto receipt = SignedDatagram::receive(socket.get());
  return receipt && receipt->sender.uid == getuid();
}

void collect(const FileDescriptor& socket, Tally& tally) {
  const Time end = Clock::now() + kCollectFor;
  pollfd readable{socket.get(), POLLIN, 0};
  for (Time now = Clock::now(); now < end; now = Clock::now()) {
    poll(&readable, 1, static_cast<int>(to_milliseconds(end - now)) + 1);
    const auto datagram = SignedDatagram::receive(socket.get());
    if (datagram && datagram->sender.uid == getuid()) {
      for (const auto& [rail, more] : json::parse(datagram->text).get<Tally>()) {
        tally[rail].add(more);
      }
      sendto(socket.get(), "", 1, MSG_NOSIGNAL | MSG_DONTWAIT, datagram->source.get(),
             datagram->source.size);
    }
  }
}

// False if another rank has taken the tally over.
bool gather(Tally& tally) {
  const std::string& job = job_id();
  if (job.empty()) {
    return true;
  }
  const AbstractName name("ucxft-summary/" + std::to_string(getuid()) + "/" +
                          std::to_string(std::hash<std::string>{}(job)));
  const FileDescriptor socket = signed_socket();
  if (bind(socket.get(), name.get(), name.size) != 0) {
    return !hand_over(name, tally);
  }
  try {
    collect(socket, tally);
  } catch (const json::exception& error) {
    UCXFT_WARN("the summary lacks other ranks' failovers: %s", error.what());
  }
  return true;
}

std::string list_peers(const RailTally& rail) {
  std::string text;
  for (size_t count = 0; const std::string& peer : rail.peers) {
    text += (text.empty() ? "" : ",") + (++count > kMostPeerNames ? "..." : peer);
  }
  return text;
}

void publish() {
  if (summary().process != getpid()) {
    return;
  }
  const std::lock_guard hold(summary().mutex);
  if (Tally tally = std::exchange(summary().rails, {}); !tally.empty() && gather(tally)) {
    for (const auto& [name, rail] : tally) {
      UCXFT_EVENT(UCS_LOG_LEVEL_WARN,
                  "summary: host=%s rail=%s failovers=%" PRIu64 " peers=%s last_cause=\"%s\"",
                  summary().host.c_str(), name.c_str(), rail.failovers, list_peers(rail).c_str(),
                  rail.last_cause.c_str());
    }
  }
}

}  // namespace

// A failover that the peer asked for is left to the peer, which knows the cause. So a lost carrier
// is one line, however many hosts it touched.
void add_to_summary(const std::string& host, const Event& failover) {
  if (failover.cause.starts_with(ft::kPeersCause)) {
    return;
  }
  const std::lock_guard hold(summary().mutex);
  if (std::exchange(summary().process, getpid()) != getpid()) {
    summary().rails.clear();
    // Only now, so that it runs before the static objects end that a log handler may use.
    std::atexit(publish);
  }
  summary().host = host;
  summary().rails[failover.rail].add(
      {1, {host_of(failover.peer)}, failover.cause, Clock::now().time_since_epoch().count()});
}

}  // namespace ucxft::monitor
