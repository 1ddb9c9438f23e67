#include <cinttypes>

#include "ucp/api/access.h"
#include "ucp/api/newer.h"
#include "ucp/rma/initiator.h"

using namespace ucxft;
using namespace ucxft::api;

[[gnu::noinline]] void api::refuse_access(const rma::RemoteKey& key, uint64_t address,
                                          uint64_t length) {
  const char* why = !key.extent.allows(address, length, 0) ? "it is outside the key's memory"
                    : key.known_stale()                    ? "the key is stale"
                                                           : "the memory's protection forbids it";
  std::array<char, 200> text{};
  snprintf(text.data(), text.size(),
           "cannot access %" PRIu64 " bytes at %#" PRIx64 ": %s (%" PRIu64 " bytes at %#" PRIx64
           ")",
           length, address, why, key.extent.length, key.extent.address);
  throw Error(UCS_ERR_INVALID_ADDR, text.data());
}

void api::submit(Request& request, Peer& peer, const Access& access) {
  const rma::SharedKey* key = nullptr;
  request.note(guarded([&] {
    if (request.buffer.length() > 0) {
      key = &access.key(request.buffer.length());
    }
    return request.stage(access.direction);
  }));
  if (key == nullptr || request.result != UCS_OK) {
    request.worker->requests().finish(request, UCS_OK);
  } else {
    (access.is_put() ? rma::put : rma::get)(request, peer, *key, access.address);
  }
}

namespace {

using Direction = Buffer::Direction;

[[gnu::always_inline]] inline bool try_at_once(Peer& peer, const Access& access, Bytes memory) {
  if (memory.empty()) {
    return true;
  }
  const rma::RemoteKey& key = *access.key(memory.size());
  return access.is_put()
             ? rma::try_put(peer, memory, key, access.address)
             : rma::try_get(peer, {const_cast<std::byte*>(memory.data()), memory.size()}, key,
                            access.address);
}

template <typename MakeCallback>
[[gnu::noinline]] ucs_status_ptr_t start_with_request(Endpoint& endpoint, const Access& access,
                                                      const ucp_request_param_t& param,
                                                      MakeCallback make_callback) {
  Peer& peer = *endpoint.peer;
  if (has(param, UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL)) {
    return UCS_STATUS_PTR(UCS_ERR_NO_RESOURCE);
  }
  if (Request* whole = start_if_lists(endpoint, access, param)) {
    return whole_result(*whole, param, make_callback());
  }
  Request& request = make_request(endpoint, param, access.data, access.count, access.direction);
  submit(request, peer, access);
  return send_result(request, param, make_callback());
}

template <typename MakeCallback>
ucs_status_ptr_t start(ucp_ep_h ep, const Access& access, const ucp_request_param_t& param,
                       MakeCallback make_callback) {
  Endpoint& endpoint = object(ep);
  return on_endpoint(endpoint, UCP_FEATURE_RMA, [&](Peer& peer) -> ucs_status_ptr_t {
    const auto memory = plain_bytes(access.data, access.count, param);
    if (memory && try_at_once(peer, access, *memory)) [[likely]] {
      return nullptr;
    }
    return start_with_request(endpoint, Access(access), param, make_callback);
  });
}

}  // namespace

[[gnu::flatten]] ucs_status_ptr_t ucp_put_nbx(ucp_ep_h ep, const void* buffer, size_t count,
                                              uint64_t remote_addr, ucp_rkey_h rkey,
                                              const ucp_request_param_t* param) {
  return start(ep, {Direction::kSend, buffer, count, remote_addr, rkey}, *param,
               [param] { return callback(*param, param->cb.send); });
}

[[gnu::flatten]] ucs_status_ptr_t ucp_get_nbx(ucp_ep_h ep, void* buffer, size_t count,
                                              uint64_t remote_addr, ucp_rkey_h rkey,
                                              const ucp_request_param_t* param) {
  return start(ep, {Direction::kReceive, buffer, count, remote_addr, rkey}, *param,
               [param] { return callback(*param, param->cb.send); });
}

ucs_status_ptr_t ucp_put_nb(ucp_ep_h ep, const void* buffer, size_t length, uint64_t remote_addr,
                            ucp_rkey_h rkey, ucp_send_callback_t cb) {
  return start(ep, {Direction::kSend, buffer, length, remote_addr, rkey}, kNoParam,
               [&] { return callback(cb); });
}

ucs_status_ptr_t ucp_get_nb(ucp_ep_h ep, void* buffer, size_t length, uint64_t remote_addr,
                            ucp_rkey_h rkey, ucp_send_callback_t cb) {
  return start(ep, {Direction::kReceive, buffer, length, remote_addr, rkey}, kNoParam,
               [&] { return callback(cb); });
}

[[gnu::flatten]] ucs_status_t ucp_put_nbi(ucp_ep_h ep, const void* buffer, size_t length,
                                          uint64_t remote_addr, ucp_rkey_h rkey) {
  return let_go(ucp_put_nb(ep, buffer, length, remote_addr, rkey, nullptr));
}

ucs_status_t ucp_get_nbi(ucp_ep_h ep, void* buffer, size_t length, uint64_t remote_addr,
                         ucp_rkey_h rkey) {
  return let_go(ucp_get_nb(ep, buffer, length, remote_addr, rkey, nullptr));
}

ucs_status_t ucp_put(ucp_ep_h ep, const void* buffer, size_t length, uint64_t remote_addr,
                     ucp_rkey_h rkey) {
  return wait(object(ep).worker, ucp_put_nb(ep, buffer, length, remote_addr, rkey, nullptr));
}

ucs_status_t ucp_get(ucp_ep_h ep, void* buffer, size_t length, uint64_t remote_addr,
                     ucp_rkey_h rkey) {
  return wait(object(ep).worker, ucp_get_nb(ep, buffer, length, remote_addr, rkey, nullptr));
}
