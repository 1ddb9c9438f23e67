#include "ucp/worker.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "common/error.h"
#include "common/random.h"
#include "ucp/connection.h"
#include "ucp/drill.h"
#include "ucp/keeper.h"
#include "ucp/protection/verdict.h"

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
      ledger_(context.devices.size()),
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
  status_socket_.emplace(*this);
  Keeper::instance().add(*this);
}

Worker::~Worker() {
  Keeper::instance().remove(*this);
  leave();
}

DeviceInfo Worker::device_info(size_t rail) const {
  DeviceInfo info = context_.devices[rail]->info();
  rails_[rail]->amend(info);
  return info;
}

RailEntry Worker::describe_rail(size_t index) const {
  const DeviceInfo info = device_info(index);
  return {info.kind,
          info.tokens,
          info.placement.far,
          drained_[index] ? Duty::kDrained
          : info.backup   ? Duty::kBackup
                          : Duty::kActive,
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
  for_each_peer([&](Peer& peer) {
    if (peer.connection() != nullptr) {
      step_soon(*peer.connection());
    }
  });
}

void Worker::set_drained(size_t rail, bool drained) {
  drained_[rail] = drained;
  revise_address();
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
  protection::meet(*this, address);
  return *peers_.emplace(id, std::make_unique<Peer>(*this, std::move(address))).first->second;
}

}  // namespace ucxft
