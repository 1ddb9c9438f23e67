#include "uct_verbs/address_book.h"

#include <bit>
#include <system_error>

#include "common/log.h"

namespace ucxft::verbs {
namespace {

constexpr size_t kMaxSearches = 256;
constexpr size_t kMaxUsersOfSearch = 64;

}  // namespace

AddressBook::AddressBook(const Card& card, Poller& poller)
    : card_(card), wakeup_(poller, [this] { return finish_searches(); }) {}

void AddressBook::look_up(const ibv_ah_attr& path, User user) {
  const Key key{std::bit_cast<Gid>(path.grh.dgid), path.dlid, path.grh.sgid_index};
  if (const auto known = known_.find(key); known != known_.end()) {
    user(known->second.get());
    return;
  }
  if (!searches_.contains(key) && searches_.size() < kMaxSearches) {
    start_search(key, path);
  }
  const auto search = searches_.find(key);
  if (search == searches_.end() || search->second.users.size() == kMaxUsersOfSearch) {
    user(nullptr);
    return;
  }
  search->second.users.push_back(std::move(user));
}

void AddressBook::forget_all() {
  known_.clear();
  for (auto& [key, search] : searches_) {
    search.outdated = true;
  }
}

void AddressBook::start_search(const Key& key, const ibv_ah_attr& path) {
  try {
    std::jthread thread([this, key, attributes = path]() mutable {
      Handle<ibv_ah> handle(ibv_create_ah(card_.domain(), &attributes));
      const std::lock_guard lock(results_mutex_);
      results_.emplace_back(key, std::move(handle));
      wakeup_.raise();
    });
    searches_[key].thread = std::move(thread);
  } catch (const std::system_error& error) {
    UCXFT_DEBUG("no thread to resolve an address: %s", error.what());
  }
}

unsigned AddressBook::finish_searches() {
  std::unique_lock lock(results_mutex_);
  auto results = std::exchange(results_, {});
  lock.unlock();
  for (auto& [key, handle] : results) {
    const auto search = searches_.extract(key);
    for (const User& user : search.mapped().users) {
      user(handle.get());
    }
    if (handle && !search.mapped().outdated) {
      known_.emplace(key, std::move(handle));
    }
  }
  return results.size();
}

}  // namespace ucxft::verbs
