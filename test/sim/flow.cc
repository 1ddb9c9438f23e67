#include "sim/flow.h"

namespace ucxft::sim {
namespace {

Mark cancelled_call("a forced close cancels a request");
Mark excused_error("a request fails because its peer is gone");
Mark closed_in_order("an endpoint is closed in good order");

}  // namespace

Flow::Flow(Process& sender, Process& receiver, size_t largest_size)
    : from(sender), to(receiver), largest(largest_size), salt(dice().next() >> 1) {}

void Flow::open(Flow& reverse) {
  back = &reverse;
  paired = from.connect(to);
  passing = from.connect(to);
  one_sided.unpack_key();
}

size_t Flow::draw_size() const {
  return dice().percent(85) ? dice().spread(1, std::min<size_t>(largest, 2048))
                            : dice().between(1, largest);
}

void Flow::call(const char* name, std::shared_ptr<Payload> payload, ucp_ep_h endpoint,
                std::function<void()> done, const Calls::Post& post) {
  ++operations.count;
  auto on_outcome = [this, name, done = std::move(done),
                     forced = endpoint == paired ? paired_was_forced_
                                                 : passing_was_forced_](const Outcome& outcome) {
    if (outcome.status == UCS_OK) {
      done();
    } else if (outcome.status == UCS_ERR_CANCELED && *forced) {
      ++cancelled_call.count;
    } else {
      SIM_CHECK(may_fail, "%s from h%u to h%u fails with no excuse: %s", name, from.number,
                to.number, ucs_status_string(outcome.status));
      ++excused_error.count;
      failed = true;
    }
  };
  from.calls.make({name, std::move(payload), std::move(on_outcome)}, post);
}

void Flow::send_something() {
  if (failed) {
    return;
  }
  const uint64_t choice = dice().below(100);
  if (choice < 25) {
    tags.send();
  } else if (choice < 37) {
    active_messages.send();
  } else if (choice < 45) {
    stream.send();
  } else if (choice < 72) {
    one_sided.put();
  } else if (choice < 82) {
    one_sided.get();
  } else if (choice < 95) {
    one_sided.atomic();
  } else if (choice < 99) {
    flush();
  } else {
    // A cancelled atomic may take effect or not, after which no count would be certain.
    reopen(dice().percent(40) && !one_sided.has_unfinished_atomics());
  }
}

void Flow::flush() {
  call("flush", nullptr, passing, one_sided.on_flush(),
       [&](auto& param, auto&) { return ucp_ep_flush_nbx(passing, &param); });
}

void Flow::close(ucp_ep_h& endpoint, bool by_force) {
  *(endpoint == paired ? paired_was_forced_ : passing_was_forced_) = by_force;
  closed_in_order.count += by_force ? 0 : 1;
  call(by_force ? "forced close" : "close", nullptr, endpoint,
       by_force || endpoint == paired ? [] {} : one_sided.on_flush(), [&](auto& param, auto&) {
         param.flags = by_force ? UCP_EP_CLOSE_FLAG_FORCE : 0;
         return ucp_ep_close_nbx(endpoint, &param);
       });
  endpoint = nullptr;
}

void Flow::reopen(bool by_force) {
  if (by_force) {
    tags.series.withdraw_unsent();
    one_sided.withdraw_unfinished();
  }
  one_sided.destroy_key();
  close(passing, by_force);
  passing = from.connect(to);
  passing_was_forced_ = std::make_shared<bool>();
  one_sided.unpack_key();
}

void Flow::close_all(bool by_force) {
  one_sided.destroy_key();
  close(passing, by_force);
  close(paired, by_force);
}

void Flow::withdraw_unfinished() {
  tags.series.withdraw_unsent();
  active_messages.series.withdraw_unsent();
  one_sided.withdraw_unfinished();
}

bool Flow::receive() {
  const bool did[]{tags.receive(), active_messages.receive(), stream.receive()};
  return std::ranges::any_of(did, std::identity());
}

const char* Flow::waiting_for() {
  if (may_lose) {
    return nullptr;
  }
  if (!tags.series.settled()) {
    return "a tag message";
  }
  if (!active_messages.settled()) {
    return "an active message";
  }
  if (!stream.settled()) {
    return "stream data";
  }
  return one_sided.settled() ? nullptr : "a put or an atomic";
}

}  // namespace ucxft::sim
