#pragma once

// UCS's registration cache, with one form for what differs between versions of UCX.

#include <unistd.h>

#include <climits>
#include <cstdint>

extern "C" {
#include <ucs/memory/rcache.h>
}

namespace ucxft::verbs::rcache {

// From 1.18 UCS calls this member, which we have no use for.
constexpr auto completed(auto operations) {
  if constexpr (requires { operations.merge; }) {
    operations.merge = [](void*, ucs_rcache_t*, void*, ucs_rcache_region_t*) {};
  }
  return operations;
}

// A cache without limits that several threads may use.
template <typename Parameters = ucs_rcache_params_t>
Parameters parameters() {
  constexpr int kEventPriority = 1000;  // that of UCX's own caches
  Parameters parameters{.ucm_event_priority = kEventPriority,
                        .max_regions = ULONG_MAX,
                        .max_size = SIZE_MAX,
                        .max_unreleased = SIZE_MAX};
  if constexpr (requires { parameters.max_alignment; }) {  // before 1.17
    parameters.alignment = UCS_RCACHE_MIN_ALIGNMENT;
    parameters.max_alignment = getpagesize();
  }
#ifndef LACKS_UCS_RCACHE_FLAG_NEED_LRU_LOCK  // older versions always lock
  parameters.flags = UCS_RCACHE_FLAG_NEED_LRU_LOCK;
#endif
  return parameters;
}

ucs_status_t get(auto* cache, void* start, size_t size, int protection,
                 ucs_rcache_region_t** region) {
  constexpr size_t kAlignment = UCS_RCACHE_MIN_ALIGNMENT;
  if constexpr (requires {
                  ucs_rcache_get(cache, start, size, kAlignment, protection, nullptr, region);
                }) {
    return ucs_rcache_get(cache, start, size, kAlignment, protection, nullptr, region);
  } else {  // before 1.17
    return ucs_rcache_get(cache, start, size, protection, nullptr, region);
  }
}

}  // namespace ucxft::verbs::rcache
