#include <ucs/sys/string.h>

#include <cinttypes>

#include "ucp/api/entry.h"
#include "ucp/api/newer.h"

using namespace ucxft;
using namespace ucxft::api;

namespace {

rma::Region& region(ucp_mem_h memh) { return *reinterpret_cast<rma::Region*>(memh); }

rma::Region::Source source_of(unsigned flags, const rma::Extent& extent) {
  using Source = rma::Region::Source;
  if ((flags & UCP_MEM_MAP_FIXED) != 0) {
    require((flags & UCP_MEM_MAP_ALLOCATE) != 0 && extent.address != 0 &&
                extent.address % getpagesize() == 0,
            "ucp_mem_map: UCP_MEM_MAP_FIXED needs UCP_MEM_MAP_ALLOCATE and a page-aligned address");
    return Source::kAllocateFixed;
  }
  if ((flags & UCP_MEM_MAP_ALLOCATE) != 0) {
    return Source::kAllocate;
  }
  require(extent.address != 0 || extent.length == 0,
          "ucp_mem_map: memory with no address needs UCP_MEM_MAP_ALLOCATE");
  require(extent.address + extent.length >= extent.address, "ucp_mem_map: the length is too great");
  require_host(reinterpret_cast<void*>(extent.address), extent.length);
  return Source::kUser;
}

}  // namespace

ucs_status_t ucp_mem_map(ucp_context_h context, const ucp_mem_map_params_t* params,
                         ucp_mem_h* memh_p) {
  return guarded([&] {
    using P = ucp_mem_map_params_t;
    check_newer_fields(*params);
    require((params->field_mask & UCP_MEM_MAP_PARAM_FIELD_LENGTH) != 0,
            "ucp_mem_map: no length is given");
    require_host(field_or(*params, UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE, &P::memory_type,
                          UCS_MEMORY_TYPE_HOST));
    const unsigned prot = field_or(*params, UCP_MEM_MAP_PARAM_FIELD_PROT, &P::prot, ~0U);
    const rma::Extent extent{
        reinterpret_cast<uintptr_t>(
            field_or(*params, UCP_MEM_MAP_PARAM_FIELD_ADDRESS, &P::address, nullptr)),
        params->length,
        static_cast<uint8_t>(((prot & UCP_MEM_MAP_PROT_REMOTE_READ) != 0 ? rma::kRead : 0) |
                             ((prot & UCP_MEM_MAP_PROT_REMOTE_WRITE) != 0 ? rma::kWrite : 0))};
    const auto source =
        source_of(field_or(*params, UCP_MEM_MAP_PARAM_FIELD_FLAGS, &P::flags, 0), extent);
    *memh_p = reinterpret_cast<ucp_mem_h>(&object(context).regions.add(
        std::make_shared<rma::Region>(object(context), extent, source)));
    return UCS_OK;
  });
}

ucs_status_t ucp_mem_unmap(ucp_context_h context, ucp_mem_h memh) {
  return guarded([&] {
    require(memh != nullptr, "ucp_mem_unmap: the handle is null");
    object(context).regions.remove(region(memh));
    return UCS_OK;
  });
}

ucs_status_t ucp_mem_query(ucp_mem_h memh, ucp_mem_attr_t* attr) {
  const rma::Extent& extent = region(memh).extent();
  set_field(*attr, UCP_MEM_ATTR_FIELD_ADDRESS, attr->address,
            reinterpret_cast<void*>(extent.address));
  set_field(*attr, UCP_MEM_ATTR_FIELD_LENGTH, attr->length, extent.length);
  set_field(*attr, UCP_MEM_ATTR_FIELD_MEM_TYPE, attr->mem_type, UCS_MEMORY_TYPE_HOST);
  return UCS_OK;
}

// Memory is registered in full when it is mapped, so there is nothing to prefetch.
ucs_status_t ucp_mem_advise(ucp_context_h /*context*/, ucp_mem_h memh,
                            ucp_mem_advise_params_t* params) {
  return guarded([&] {
    constexpr uint64_t kAll = UCP_MEM_ADVISE_PARAM_FIELD_ADDRESS |
                              UCP_MEM_ADVISE_PARAM_FIELD_LENGTH | UCP_MEM_ADVISE_PARAM_FIELD_ADVICE;
    require((params->field_mask & kAll) == kAll,
            "ucp_mem_advise: it needs an address, a length and advice");
    require(region(memh).extent().allows(reinterpret_cast<uintptr_t>(params->address),
                                         params->length, 0),
            "ucp_mem_advise: the range is outside the mapped memory");
    return UCS_OK;
  });
}

void ucp_mem_print_info(const char* mem_spec, ucp_context_h context, FILE* stream) {
  guarded([&] {
    const std::string spec = mem_spec;
    const size_t comma = spec.find(',');
    size_t size = 0;
    require(ucs_str_to_memunits(spec.substr(0, comma).c_str(), &size) == UCS_OK,
            "ucp_mem_print_info: the size is invalid");
    require_host(comma == std::string::npos || spec.substr(comma + 1) == "host"
                     ? UCS_MEMORY_TYPE_HOST
                     : UCS_MEMORY_TYPE_LAST);
    const rma::Region made(object(context), {0, size, rma::kRead | rma::kWrite},
                           rma::Region::Source::kAllocate);
    fprintf(
        stream,
        "#\n# UCP memory allocation (ucxft)\n#\n#  allocated %zu bytes of %s memory at %#" PRIx64
        "\n#  remote key: %zu bytes\n#\n",
        size, made.shared() != nullptr ? "shared" : "private", made.extent().address,
        rma::RemoteKey::pack(made).size());
  });
}

ucs_status_t ucp_rkey_pack(ucp_context_h /*context*/, ucp_mem_h memh, void** rkey_buffer_p,
                           size_t* size_p) {
  return guarded([&] {
    require(memh != nullptr, "ucp_rkey_pack: the handle is null");
    const std::vector<std::byte> packed = rma::RemoteKey::pack(region(memh));
    *rkey_buffer_p = new std::byte[packed.size()];
    *size_p = packed.size();
    copy_bytes(static_cast<std::byte*>(*rkey_buffer_p), packed);
    return UCS_OK;
  });
}

void ucp_rkey_buffer_release(void* rkey_buffer) { delete[] static_cast<std::byte*>(rkey_buffer); }

ucs_status_t ucp_ep_rkey_unpack(ucp_ep_h ep, const void* rkey_buffer, ucp_rkey_h* rkey_p) {
  return as_owner(object(ep).worker, [&] {
    require(rkey_buffer != nullptr, "ucp_ep_rkey_unpack: the buffer is null");
    *rkey_p = reinterpret_cast<ucp_rkey_h>(
        new rma::SharedKey(rma::RemoteKey::unpack(rkey_buffer, *object(ep).peer)));
    return UCS_OK;
  });
}

void ucp_rkey_destroy(ucp_rkey_h rkey) { delete reinterpret_cast<rma::SharedKey*>(rkey); }

ucs_status_t ucp_rkey_ptr(ucp_rkey_h rkey, uint64_t raddr, void** addr_p) {
  const rma::RemoteKey& key = *object(rkey);
  if (key.mapping == nullptr || !key.extent.allows(raddr, 0, 0)) {
    return UCS_ERR_INVALID_ADDR;
  }
  *addr_p = key.local(raddr);
  return UCS_OK;
}
