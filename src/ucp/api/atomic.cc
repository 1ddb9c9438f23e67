#include "ucp/rma/atomic.h"

#include "ucp/api/access.h"
#include "ucp/rma/initiator.h"

using namespace ucxft;
using namespace ucxft::api;

namespace {

struct Word {
  size_t size;
  uint64_t address;
  ucp_rkey_h rkey;
};

uint64_t load(const void* operand, size_t size) {
  require(operand != nullptr && (size == 4 || size == 8),
          "an atomic needs an operand of 4 or 8 bytes");
  require_host(operand, size);
  uint32_t narrow = 0;
  uint64_t wide = 0;
  std::memcpy(size == 4 ? static_cast<void*>(&narrow) : &wide, operand, size);
  return narrow | wide;
}

template <typename MakeCallback>
ucs_status_ptr_t start(ucp_ep_h ep, unsigned operation, uint64_t value, void* reply,
                       const Word& word, const ucp_request_param_t& param,
                       MakeCallback make_callback) {
  Endpoint& endpoint = object(ep);
  return on_endpoint(
      endpoint, word.size == 4 ? UCP_FEATURE_AMO32 : UCP_FEATURE_AMO64,
      [&](Peer& peer) -> ucs_status_ptr_t {
        const Atomic atomic{static_cast<uint8_t>(std::min<unsigned>(operation, UCP_ATOMIC_OP_LAST)),
                            static_cast<uint8_t>(std::min<size_t>(word.size, UINT8_MAX)), value,
                            operation == UCP_ATOMIC_OP_CSWAP ? load(reply, word.size) : 0};
        require(rma::is_valid(atomic, word.address),
                "an atomic needs a known operation on an aligned word of 4 or 8 bytes");
        auto* result = static_cast<std::byte*>(reply);
        require_host(result, word.size);
        const rma::SharedKey& key =
            checked_key(word.rkey, word.address, word.size,
                        result != nullptr ? rma::kRead | rma::kWrite : rma::kWrite);
        const bool wants_request = has(param, UCP_OP_ATTR_FLAG_NO_IMM_CMPL);
        if (!wants_request && rma::try_atomic(peer, atomic, result, *key, word.address))
            [[likely]] {
          return nullptr;
        }
        if (has(param, UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL)) {
          return UCS_STATUS_PTR(UCS_ERR_NO_RESOURCE);
        }
        // OSHMEM counts on a posted atomic being complete, even if it has to wait.
        if (result == nullptr && !wants_request) {
          rma::atomic(endpoint.worker.requests().make_internal(), peer, atomic, key, word.address);
          endpoint.worker.relieve();
          return nullptr;
        }
        Request& request = make_request(endpoint, param);
        request.buffer.open(result, result != nullptr ? word.size : 0, ucp_dt_make_contig(1),
                            Buffer::Direction::kReceive);
        rma::atomic(request, peer, atomic, key, word.address);
        return send_result(request, param, make_callback());
      });
}

template <size_t Size>
unsigned translate(const std::array<ucp_atomic_op_t, Size>& table, unsigned old_operation) {
  return old_operation < Size ? table[old_operation] : UCP_ATOMIC_OP_LAST;
}

template <typename Value>
ucs_status_t fetch(ucp_ep_h ep, ucp_atomic_fetch_op_t opcode, Value value, uint64_t remote_addr,
                   ucp_rkey_h rkey, Value* result) {
  return wait(object(ep).worker, ucp_atomic_fetch_nb(ep, opcode, value, result, sizeof(value),
                                                     remote_addr, rkey, nullptr));
}

}  // namespace

ucs_status_ptr_t ucp_atomic_op_nbx(ucp_ep_h ep, ucp_atomic_op_t opcode, const void* buffer,
                                   size_t count, uint64_t remote_addr, ucp_rkey_h rkey,
                                   const ucp_request_param_t* param) {
  return guarded([&] {
    const ucp_datatype_t datatype = datatype_of(*param);
    require(count == 1 && (datatype & UCP_DATATYPE_CLASS_MASK) == UCP_DATATYPE_CONTIG,
            "an atomic works on one contiguous element");
    const size_t size = datatype >> UCP_DATATYPE_SHIFT;
    return start(ep, opcode, load(buffer, size),
                 has(*param, UCP_OP_ATTR_FIELD_REPLY_BUFFER) ? param->reply_buffer : nullptr,
                 {size, remote_addr, rkey}, *param,
                 [&] { return callback(*param, param->cb.send); });
  });
}

ucs_status_t ucp_atomic_post(ucp_ep_h ep, ucp_atomic_post_op_t opcode, uint64_t value,
                             size_t op_size, uint64_t remote_addr, ucp_rkey_h rkey) {
  constexpr std::array kOperations{UCP_ATOMIC_OP_ADD, UCP_ATOMIC_OP_AND, UCP_ATOMIC_OP_OR,
                                   UCP_ATOMIC_OP_XOR};
  return let_go(start(ep, translate(kOperations, opcode), value, nullptr,
                      {op_size, remote_addr, rkey}, kNoParam, [] { return Request::Callback(); }));
}

ucs_status_ptr_t ucp_atomic_fetch_nb(ucp_ep_h ep, ucp_atomic_fetch_op_t opcode, uint64_t value,
                                     void* result, size_t op_size, uint64_t remote_addr,
                                     ucp_rkey_h rkey, ucp_send_callback_t cb) {
  constexpr std::array kOperations{UCP_ATOMIC_OP_ADD, UCP_ATOMIC_OP_SWAP, UCP_ATOMIC_OP_CSWAP,
                                   UCP_ATOMIC_OP_AND, UCP_ATOMIC_OP_OR,   UCP_ATOMIC_OP_XOR};
  return start(ep, translate(kOperations, opcode), value, result, {op_size, remote_addr, rkey},
               kNoParam, [&] { return callback(cb); });
}

ucs_status_t ucp_atomic_add32(ucp_ep_h ep, uint32_t add, uint64_t remote_addr, ucp_rkey_h rkey) {
  return ucp_atomic_post(ep, UCP_ATOMIC_POST_OP_ADD, add, sizeof(add), remote_addr, rkey);
}

ucs_status_t ucp_atomic_fadd32(ucp_ep_h ep, uint32_t add, uint64_t remote_addr, ucp_rkey_h rkey,
                               uint32_t* result) {
  return fetch(ep, UCP_ATOMIC_FETCH_OP_FADD, add, remote_addr, rkey, result);
}

ucs_status_t ucp_atomic_swap32(ucp_ep_h ep, uint32_t swap, uint64_t remote_addr, ucp_rkey_h rkey,
                               uint32_t* result) {
  return fetch(ep, UCP_ATOMIC_FETCH_OP_SWAP, swap, remote_addr, rkey, result);
}

ucs_status_t ucp_atomic_cswap32(ucp_ep_h ep, uint32_t compare, uint32_t swap, uint64_t remote_addr,
                                ucp_rkey_h rkey, uint32_t* result) {
  *result = swap;
  return fetch(ep, UCP_ATOMIC_FETCH_OP_CSWAP, compare, remote_addr, rkey, result);
}

ucs_status_t ucp_atomic_add64(ucp_ep_h ep, uint64_t add, uint64_t remote_addr, ucp_rkey_h rkey) {
  return ucp_atomic_post(ep, UCP_ATOMIC_POST_OP_ADD, add, sizeof(add), remote_addr, rkey);
}

ucs_status_t ucp_atomic_fadd64(ucp_ep_h ep, uint64_t add, uint64_t remote_addr, ucp_rkey_h rkey,
                               uint64_t* result) {
  return fetch(ep, UCP_ATOMIC_FETCH_OP_FADD, add, remote_addr, rkey, result);
}

ucs_status_t ucp_atomic_swap64(ucp_ep_h ep, uint64_t swap, uint64_t remote_addr, ucp_rkey_h rkey,
                               uint64_t* result) {
  return fetch(ep, UCP_ATOMIC_FETCH_OP_SWAP, swap, remote_addr, rkey, result);
}

ucs_status_t ucp_atomic_cswap64(ucp_ep_h ep, uint64_t compare, uint64_t swap, uint64_t remote_addr,
                                ucp_rkey_h rkey, uint64_t* result) {
  *result = swap;
  return fetch(ep, UCP_ATOMIC_FETCH_OP_CSWAP, compare, remote_addr, rkey, result);
}
