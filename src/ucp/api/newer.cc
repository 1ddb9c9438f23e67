#include "ucp/api/newer.h"

#include "ucp/connection.h"

using namespace ucxft;
using namespace ucxft::api;

namespace {

#ifndef LACKS_UCP_TRANSPORTS_T
void list_transports(const Peer& peer, ucp_transports_t& transports) {
  std::vector<ucp_transport_entry_t> entries;
  if (peer.is_self()) {
    entries.push_back({"self", "memory"});
  }
  for (const ft::Path& path : straight_paths(peer)) {
    const DeviceInfo& info = peer.worker().context().devices[path.local_rail]->info();
    entries.push_back({info.transport.c_str(), info.name.c_str()});
  }
  // The caller's entries may be of an older or newer size.
  transports.num_entries = std::min<size_t>(transports.num_entries, entries.size());
  for (size_t i = 0; i < transports.num_entries; ++i) {
    std::memcpy(reinterpret_cast<char*>(transports.entries) + i * transports.entry_size,
                &entries[i], std::min(transports.entry_size, sizeof(entries[i])));
  }
}
#endif

#ifndef LACKS_UCP_MEMH_PACK
[[noreturn]] void refuse_export() {
  throw Error(UCS_ERR_UNSUPPORTED, "exported memory handles, a DPU feature, are not supported");
}
#endif

}  // namespace

void api::set_newer_fields([[maybe_unused]] ucp_context_attr_t& attr) {
#ifndef LACKS_UCP_ATTR_FIELD_DEVICE_COUNTER_SIZE
  set_field(attr, UCP_ATTR_FIELD_DEVICE_COUNTER_SIZE, attr.device_counter_size, 0);
#endif
}

void api::set_newer_fields([[maybe_unused]] ucp_ep_attr_t& attr,
                           [[maybe_unused]] const Endpoint& endpoint) {
#ifndef LACKS_UCP_EP_ATTR_FIELD_USER_DATA
  set_field(attr, UCP_EP_ATTR_FIELD_USER_DATA, attr.user_data, endpoint.user_data);
#endif
#ifndef LACKS_UCP_TRANSPORTS_T
  if ((attr.field_mask & UCP_EP_ATTR_FIELD_TRANSPORTS) != 0) {
    list_transports(*endpoint.peer, attr.transports);
  }
#endif
}

void api::check_newer_fields([[maybe_unused]] const ucp_mem_map_params_t& params) {
#ifndef LACKS_UCP_MEMH_PACK
  if ((params.field_mask & UCP_MEM_MAP_PARAM_FIELD_EXPORTED_MEMH_BUFFER) != 0) {
    refuse_export();
  }
#endif
}

#ifndef LACKS_UCP_DT_QUERY
ucs_status_t ucp_dt_query(ucp_datatype_t datatype, ucp_datatype_attr_t* attr) {
  return guarded([&] {
    using A = ucp_datatype_attr_t;
    const void* data = field_or(*attr, UCP_DATATYPE_ATTR_FIELD_BUFFER, &A::buffer, nullptr);
    require(data != nullptr || (datatype & UCP_DATATYPE_CLASS_MASK) == UCP_DATATYPE_CONTIG,
            "ucp_dt_query: this datatype's size depends on a buffer, and none is given");
    if ((attr->field_mask & UCP_DATATYPE_ATTR_FIELD_PACKED_SIZE) != 0) {
      Buffer buffer;
      buffer.open(data, field_or(*attr, UCP_DATATYPE_ATTR_FIELD_COUNT, &A::count, 1), datatype,
                  Buffer::Direction::kSend);
      attr->packed_size = buffer.length();
      buffer.finish();
    }
    return UCS_OK;
  });
}
#endif

#ifndef LACKS_UCP_MEMH_PACK
ucs_status_t ucp_memh_pack(ucp_mem_h memh, const ucp_memh_pack_params_t* params, void** buffer_p,
                           size_t* buffer_size_p) {
  return guarded([&] {
    if ((field_or(*params, UCP_MEMH_PACK_PARAM_FIELD_FLAGS, &ucp_memh_pack_params_t::flags, 0) &
         UCP_MEMH_PACK_FLAG_EXPORT) != 0) {
      refuse_export();
    }
    return ucp_rkey_pack(nullptr, memh, buffer_p, buffer_size_p);
  });
}

void ucp_memh_buffer_release(void* buffer, const ucp_memh_buffer_release_params_t* /*params*/) {
  ucp_rkey_buffer_release(buffer);
}
#endif

#ifndef LACKS_UCP_RKEY_COMPARE
ucs_status_t ucp_rkey_compare(ucp_worker_h /*worker*/, ucp_rkey_h rkey1, ucp_rkey_h rkey2,
                              const ucp_rkey_compare_params_t* params, int* result) {
  return guarded([&] {
    require(params->field_mask == 0 && result != nullptr, "ucp_rkey_compare: invalid parameters");
    const auto identity = [](ucp_rkey_h rkey) {
      return std::pair(object(rkey)->region, object(rkey)->mapping);
    };
    *result = int{identity(rkey1) > identity(rkey2)} - int{identity(rkey1) < identity(rkey2)};
    return UCS_OK;
  });
}
#endif

#ifndef LACKS_UCP_DT_LOCAL_SGL_T
namespace {

void check_lists(const Access& access, const ucp_request_param_t& param) {
  require(has(param, UCP_OP_ATTR_FIELD_REMOTE) && has(param, UCP_OP_ATTR_FIELD_REMOTE_DATATYPE) &&
              param.remote_datatype == ucp_dt_make_sgl() &&
              (!has(param, UCP_OP_ATTR_FIELD_REMOTE_COUNT) || param.remote_count == access.count),
          "a local scatter-gather list needs a remote one of the same length");
  constexpr uint64_t kLocal = UCP_DT_LOCAL_SGL_FIELD_BUFFERS | UCP_DT_LOCAL_SGL_FIELD_LENGTHS;
  constexpr uint64_t kRemote = UCP_DT_REMOTE_SGL_FIELD_REMOTE_ADDRS | UCP_DT_REMOTE_SGL_FIELD_RKEYS;
  const auto& local = *static_cast<const ucp_dt_local_sgl_t*>(access.data);
  require(
      (local.field_mask & ~uint64_t{UCP_DT_LOCAL_SGL_FIELD_MEMHS}) == kLocal &&
          (static_cast<const ucp_dt_remote_sgl_t*>(param.remote)->field_mask & kRemote) == kRemote,
      "scatter-gather lists need buffers, lengths, addresses and keys, and take no strides");
  for (size_t i = 0; i < access.count; ++i) {
    require_host(local.buffers[i], local.lengths[i]);
  }
}

}  // namespace

Request* api::start_if_lists(Endpoint& endpoint, const Access& access,
                             const ucp_request_param_t& param) {
  if (datatype_of(param) != ucp_dt_make_sgl()) {
    return nullptr;
  }
  check_lists(access, param);
  Request& whole = make_request(endpoint, param);
  const auto& local = *static_cast<const ucp_dt_local_sgl_t*>(access.data);
  const auto& remote = *static_cast<const ucp_dt_remote_sgl_t*>(param.remote);
  for (size_t i = 0; i < access.count; ++i) {
    Request& part = whole.worker->requests().make_part(whole);
    part.buffer.open(local.buffers[i], local.lengths[i], ucp_dt_make_contig(1), access.direction);
    submit(part, *endpoint.peer,
           {access.direction, nullptr, 0, remote.remote_addrs[i], remote.rkeys[i]});
  }
  return &whole;
}
#endif
