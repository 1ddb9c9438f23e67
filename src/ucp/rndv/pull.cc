#include "ucp/rndv/pull.h"

#include <utility>

namespace ucxft::rndv {

size_t Pull::chunk_limit(const LaneInUse& lane) {
  const ChannelTraits& traits = lane.channel->traits();
  const bool reads = traits.max_get > 0 && (reads_ == Reads::kWherePossible || traits.max_put > 0);
  return reads && keys_[lane.remote_rail] && registration(lane.local_rail) != nullptr
             ? traits.max_get
             : 0;
}

bool Pull::post(const LaneInUse& lane, Range range, Completion& done) {
  return lane.channel->get({data_ + range.offset, range.length}, *registration(lane.local_rail),
                           {address_ + range.offset, *keys_[lane.remote_rail]}, done);
}

bool Pull::run() {
  if (has_lane()) {
    return post_ranges();
  }
  for (const Range range : std::exchange(ranges_, {})) {
    pushes_awaited_ += range.length;
    ask_for_push(range);
  }
  return true;
}

void Pull::on_placed(uint64_t length) {
  pushes_awaited_ -= length;
  missing_ -= length;
  settle();
}

}  // namespace ucxft::rndv
