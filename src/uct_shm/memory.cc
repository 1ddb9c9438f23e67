#include "uct_shm/memory.h"

#include <unistd.h>

#include <utility>

namespace ucxft::shm {
namespace {

// UCT's key follows it. UCT checks neither whose key it is given nor the bounds.
struct KeyHeader {
  uint64_t scope;
  uint64_t address;
  uint64_t length;

  [[nodiscard]] bool covers(uint64_t start, uint64_t size) const {
    return start >= address && size <= length && start - address <= length - size;
  }
};

class Allocation final : public SharedMemory {
 public:
  Allocation(std::shared_ptr<const Domain> domain, const uct_allocated_memory_t& block)
      : domain_(std::move(domain)), block_(block) {}
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() override { uct_mem_free(&block_); }

 private:
  std::shared_ptr<const Domain> domain_;
  uct_allocated_memory_t block_;
};

class Attachment final : public SharedMemory {
 public:
  Attachment(uct_component_h component, const uct_rkey_bundle_t& mapping)
      : component_(component), mapping_(mapping) {}
  Attachment(const Attachment&) = delete;
  Attachment& operator=(const Attachment&) = delete;
  ~Attachment() override { uct_rkey_release(component_, &mapping_); }

 private:
  uct_component_h component_;
  uct_rkey_bundle_t mapping_;
};

}  // namespace

std::unique_ptr<SharedMemory> allocate(const std::shared_ptr<const Domain>& domain, void* fixed,
                                       size_t length) {
  // Asked anew, as the space left changes, and UCT logs an error if it runs out.
  uct_md_attr_t limits{};
  if (length == 0 || reinterpret_cast<uintptr_t>(fixed) % getpagesize() != 0 ||
      uct_md_query(domain->get(), &limits) != UCS_OK || length > limits.cap.max_alloc) {
    return nullptr;
  }
  uct_md_h source = domain->get();
  uct_mem_alloc_params_t parameters{};
  parameters.field_mask = UCT_MEM_ALLOC_PARAM_FIELD_FLAGS | UCT_MEM_ALLOC_PARAM_FIELD_ADDRESS |
                          UCT_MEM_ALLOC_PARAM_FIELD_MEM_TYPE | UCT_MEM_ALLOC_PARAM_FIELD_MDS |
                          UCT_MEM_ALLOC_PARAM_FIELD_NAME;
  parameters.flags = UCT_MD_MEM_ACCESS_ALL | (fixed != nullptr ? UCT_MD_MEM_FLAG_FIXED : 0);
  parameters.address = fixed;
  parameters.mem_type = UCS_MEMORY_TYPE_HOST;
  parameters.mds = {&source, 1};
  parameters.name = "ucxft";
  const uct_alloc_method_t method = UCT_ALLOC_METHOD_MD;
  uct_allocated_memory_t block{};
  if (uct_mem_alloc(length, &method, 1, &parameters, &block) != UCS_OK) {
    return nullptr;
  }
  auto allocation = std::make_unique<Allocation>(domain, block);
  allocation->memory = {static_cast<std::byte*>(block.address), length};
  allocation->key.resize(sizeof(KeyHeader) + limits.rkey_packed_size);
  const KeyHeader header{domain->scope(), reinterpret_cast<uintptr_t>(block.address), length};
  std::byte* packed = copy_bytes(allocation->key.data(), bytes_of(header));
  return uct_md_mkey_pack(source, block.memh, packed) == UCS_OK ? std::move(allocation) : nullptr;
}

std::unique_ptr<SharedMemory> attach(const Domain& domain, Bytes key, uint64_t address,
                                     size_t length) {
  KeyHeader header{};
  uct_rkey_bundle_t mapping{};
  if (!take(key, header) || header.scope != domain.scope() || !header.covers(address, length) ||
      key.size() != domain.limits().rkey_packed_size ||
      uct_rkey_unpack(domain.component(), key.data(), &mapping) != UCS_OK) {
    return nullptr;
  }
  auto attachment = std::make_unique<Attachment>(domain.component(), mapping);
  void* local = nullptr;
  if (uct_rkey_ptr(domain.component(), &mapping, address, &local) != UCS_OK) {
    return nullptr;
  }
  attachment->memory = {static_cast<std::byte*>(local), length};
  return attachment;
}

}  // namespace ucxft::shm
