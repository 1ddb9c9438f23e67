#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/rail.h"
#include "ucp_ft/path.h"

namespace ucxft {

class Peer;
struct Endpoint;

// Knocks at peers' hosts, to learn that a process has died or why it cannot be reached. A refusal
// is believed only from a host that is known to be the peer's. Only tick() acts, so the other
// calls are safe inside polling.
class RollCall {
 public:
  // One with an error handler must hear of its peer's death even if it sends nothing.
  void on_endpoint(Endpoint& endpoint);

  // While a path works, a knock proves that it leads to the peer.
  void on_lane(Peer& peer, const ft::Path& path);

  // A lane has failed, all have, or an address has changed.
  void on_trouble(Peer& peer);

  void on_finding(Peer& peer, ft::LaneId path, Finding finding);

  void tick(Time now);
  [[nodiscard]] Time deadline() const { return visits_.empty() ? kNever : visits_.begin()->first; }

  // What is known about a path that does not work, in a few words or none.
  [[nodiscard]] std::string explain(const Peer& peer, ft::LaneId path, Time now) const;

 private:
  struct Door {
    ft::Path path;
    Finding finding = Finding::kNotAsked;
    bool knocking = false;
    bool wants_proof = false;
    bool proven = false;
    Time found_at;
    Time datagram_rejected_at;

    [[nodiscard]] bool open() const {
      return finding == Finding::kAnswered || finding == Finding::kUnanswered;
    }
    [[nodiscard]] bool rejects_datagrams(Time now) const;
  };

  struct Entry;
  using Visits = std::multimap<Time, Entry*>;

  struct Entry {
    Peer* peer;
    std::vector<Door> doors;
    std::optional<std::pair<uint32_t, uint32_t>> revisions;  // of the addresses, ours first
    std::optional<Visits::iterator> visit;
    bool refused = false;
  };

  Entry& entry_of(Peer& peer);
  static void find_doors(Entry& entry);
  void schedule(Entry& entry, Time when);
  [[nodiscard]] Time next_knock(const Entry& entry, const Door& door, bool outage, Time now) const;
  void visit(Entry& entry, Time now);
  [[nodiscard]] static bool is_believed(const Entry& entry, const Door& door, Time now);

  std::unordered_map<const Peer*, Entry> entries_;
  Visits visits_;
};

}  // namespace ucxft
