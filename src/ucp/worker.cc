#include "ucp/worker.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "common/error.h"
#include "common/random.h"
#include "ucp/connection.h"
#include "ucp/drill.h"
#include "ucp/keeper.h"

namespace ucxft {
namespace {

std::string short_host_name() {
  utsname system{};
  uname(&system);
  const std::string name = system.nodename;
  return name.substr(0, name.find('.'));
}

}  // namespace

Worker::Worker(const Context& context, Options options)
    : handover_(options.thread_mode == UCS_THREAD_MODE_MULTI),
      drills_(drill::count()),
      context_(context),
      options_(std::move(options)),
      host_name_(short_host_name()),
      address_{random_u64(), random_u64(), network_host_id(),
               host_name_ + ":" + std::to_string(getpid())},
      requests_(*this, context.request_layout),
      control_(*this),
      budget_(context.settings.max_unexpected),
      regions_(context.regions),
      tags_(*this),
      active_messages_(*this, std::max(options_.am_alignment, alignof(std::max_align_t))) {
  if ((context.features & UCP_FEATURE_WAKEUP) != 0) {
    wakeup_.emplace(poller_.fd(), options_.wakeup);
  }
  for (const auto& device : context.devices) {
    rails_.push_back(device->open_rail(control_, poller_));
    address_.rails.push_back(describe_rail(rails_.size() - 1));
  }
  Keeper::instance().add(*this);
}

Worker::~Worker() {
  Keeper::instance().remove(*this);
  leave();
}

RailEntry Worker::describe_rail(size_t index) const {
  DeviceInfo info = context_.devices[index]->info();
  rails_[index]->amend(info);
  return {info.kind,
          info.tokens,
          info.placement.far,
          info.megabits,
          info.placement.failure_domain,
          rails_[index]->address()};
}

void Worker::revise_address() {
  for (size_t i = 0; i < address_.rails.size(); ++i) {
    if (const RailEntry entry = describe_rail(i); entry != address_.rails[i]) {
      address_.rails[i] = entry;
      ++address_.revision;
    }
  }
}

Peer* Worker::find_peer(uint64_t worker) const {
  const auto found = peers_.find(worker);
  return found != peers_.end() ? found->second.get() : nullptr;
}

Peer& Worker::peer_at(Address address) {
  const uint64_t id = address.worker;
  if (Peer* known = find_peer(id)) {
    known->update_address(address);
    return *known;
  }
  if (id != address_.worker && possible_paths(*this, address).empty()) {
    throw Error(UCS_ERR_UNREACHABLE, "no rail of ours can reach one of " + address.name +
                                         "'s. Check UCX_TLS and UCX_NET_DEVICES on both hosts");
  }
  return *peers_.emplace(id, std::make_unique<Peer>(*this, std::move(address))).first->second;
}

}  // namespace ucxft
