#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "uct_verbs/address.h"
#include "uct_verbs/card.h"
#include "uct_verbs/watch.h"

namespace ucxft::verbs {

// Cached address handles. On RoCE the kernel makes one by asking the network for a MAC address,
// and waits a second for a peer that is cut off. So each is made by a thread that ends with it.
class AddressBook {
 public:
  // Is given the handle, or null if there is none to be had.
  using User = std::function<void(ibv_ah*)>;

  AddressBook(const Card& card, Poller& poller);

  // Calls `user` now, or from the Poller once the handle is made.
  void look_up(const ibv_ah_attr& path, User user);

  // Our own address has changed, and each handle names it.
  void forget_all();

 private:
  using Key = std::tuple<Gid, uint16_t, uint8_t>;  // the peer's GID and LID, and our GID's index

  struct Search {
    std::vector<User> users;
    bool outdated = false;
    std::jthread thread;
  };

  void start_search(const Key& key, const ibv_ah_attr& path);
  unsigned finish_searches();

  const Card& card_;
  std::map<Key, Handle<ibv_ah>> known_;
  Wakeup wakeup_;
  std::mutex results_mutex_;
  std::vector<std::pair<Key, Handle<ibv_ah>>> results_;
  std::map<Key, Search> searches_;  // last, so that its threads end first
};

}  // namespace ucxft::verbs
