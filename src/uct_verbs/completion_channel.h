#pragma once

#include <functional>
#include <utility>

#include "uct_verbs/card.h"
#include "uct_verbs/watch.h"

namespace ucxft::verbs {

// Brings the events of armed completion queues to a Poller.
class CompletionChannel {
 public:
  // Is given the context of the queue that has fired. Returns the number of events handled.
  using Listener = std::function<unsigned(void* queue_context)>;

  CompletionChannel(const Card& card, Poller& poller, Listener listener)
      : channel_(own(ibv_create_comp_channel(card.context()), "ibv_create_comp_channel")),
        listener_(std::move(listener)),
        watch_(poller, channel_->fd, [this] { return read_event(); }) {}

  // Throws Error.
  [[nodiscard]] Handle<ibv_cq> create_queue(int entries, void* queue_context) const {
    return own(ibv_create_cq(channel_->context, entries, queue_context, channel_.get(), 0),
               "ibv_create_cq");
  }

 private:
  // One at a time: the Poller comes back for more, and a busy queue cannot keep it here.
  unsigned read_event() {
    ibv_cq* queue = nullptr;
    void* queue_context = nullptr;
    if (ibv_get_cq_event(channel_.get(), &queue, &queue_context) != 0) {
      return 0;
    }
    ibv_ack_cq_events(queue, 1);
    return listener_(queue_context);
  }

  Handle<ibv_comp_channel> channel_;
  Listener listener_;
  Watch watch_;
};

}  // namespace ucxft::verbs
