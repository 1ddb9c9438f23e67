#include "uct_verbs/registration_cache.h"

#include <ucm/api/ucm.h>

#include <cstdio>
#include <utility>

#include "common/log.h"
#include "uct_verbs/ucs_rcache.h"

namespace ucxft::verbs {
namespace {

// The cache allocates and zeroes it.
struct Region {
  ucs_rcache_region_t base;
  ibv_mr* keys;
};

ibv_mr*& keys_of(ucs_rcache_region_t* region) { return reinterpret_cast<Region*>(region)->keys; }

unsigned access_for(bool locally_writable) {
  return IBV_ACCESS_REMOTE_READ | (locally_writable ? IBV_ACCESS_LOCAL_WRITE : 0);
}

constexpr auto kOperations = rcache::completed(ucs_rcache_ops_t{
    .mem_reg =
        [](void* domain, ucs_rcache_t*, void*, ucs_rcache_region_t* region, uint16_t) {
          keys_of(region) =
              ibv_reg_mr(static_cast<ibv_pd*>(domain), reinterpret_cast<void*>(region->super.start),
                         region->super.end - region->super.start,
                         access_for((region->prot & PROT_WRITE) != 0));
          return keys_of(region) != nullptr ? UCS_OK : UCS_ERR_IO_ERROR;
        },
    .mem_dereg = [](void*, ucs_rcache_t*,
                    ucs_rcache_region_t* region) { ibv_dereg_mr(keys_of(region)); },
    .dump_region =
        [](void*, ucs_rcache_t*, ucs_rcache_region_t* region, char* text, size_t size) {
          std::snprintf(text, size, "mr %p", static_cast<void*>(keys_of(region)));
        }});

class Cached final : public Registration {
 public:
  Cached(ucs_rcache_t* cache, ucs_rcache_region_t* region) : cache_(cache), region_(region) {
    local_key = keys_of(region)->lkey;
    remote_key = keys_of(region)->rkey;
  }
  Cached(const Cached&) = delete;
  Cached& operator=(const Cached&) = delete;
  ~Cached() override { ucs_rcache_region_put(cache_, region_); }

 private:
  ucs_rcache_t* cache_;
  ucs_rcache_region_t* region_;
};

class Uncached final : public Registration {
 public:
  explicit Uncached(Handle<ibv_mr> keys) : keys_(std::move(keys)) {
    local_key = keys_->lkey;
    remote_key = keys_->rkey;
  }

 private:
  Handle<ibv_mr> keys_;
};

std::unique_ptr<Registration> register_uncached(ibv_pd* domain, Bytes memory, unsigned access) {
  Handle<ibv_mr> keys(
      ibv_reg_mr(domain, const_cast<std::byte*>(memory.data()), memory.size(), access));
  return keys ? std::make_unique<Uncached>(std::move(keys)) : nullptr;
}

}  // namespace

std::unique_ptr<Registration> register_region(const Card& card, Bytes memory, bool writable) {
  const unsigned access = access_for(writable) | (writable ? IBV_ACCESS_REMOTE_WRITE : 0);
  return memory.empty() ? nullptr : register_uncached(card.domain(), memory, access);
}

RegistrationCache::RegistrationCache(const Card& card) : domain_(card.domain()) {
  ucs_rcache_params_t parameters = rcache::parameters();
  parameters.region_struct_size = sizeof(Region);
  parameters.ucm_events = UCM_EVENT_VM_UNMAPPED;
  parameters.ops = &kOperations;
  parameters.context = domain_;
  parameters.flags |= UCS_RCACHE_FLAG_PURGE_ON_FORK;
  const ucs_status_t status = ucs_rcache_create(&parameters, "ucxft", nullptr, &cache_);
  if (status != UCS_OK) {
    cache_ = nullptr;
    UCXFT_INFO("%s has no registration cache: %s", card.name().c_str(), ucs_status_string(status));
  }
}

RegistrationCache::~RegistrationCache() {
  if (cache_ != nullptr) {
    ucs_rcache_destroy(cache_);
  }
}

std::unique_ptr<Registration> RegistrationCache::get(Bytes memory, bool writable) {
  if (memory.empty()) {
    return nullptr;
  }
  if (cache_ == nullptr) {
    return register_uncached(domain_, memory, access_for(writable));
  }
  void* start = const_cast<std::byte*>(memory.data());
  ucs_rcache_region_t* region = nullptr;
  const ucs_status_t status =
      rcache::get(cache_, start, memory.size(), PROT_READ | (writable ? PROT_WRITE : 0), &region);
  return status == UCS_OK ? std::make_unique<Cached>(cache_, region) : nullptr;
}

}  // namespace ucxft::verbs
