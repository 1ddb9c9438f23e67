#include "lane_trial.h"

#include <numeric>

namespace ucxft::inspect {
namespace {

// Many full packets at any MTU, and on RDMA a read of registered memory.
constexpr size_t kMessageBytes = 128 << 10;

ucp_tag_t tag_of(unsigned host, unsigned rail) { return ucp_tag_t{host} << 8 | rail; }

std::vector<uint32_t> message_with(ucp_tag_t tag) {
  std::vector<uint32_t> words(kMessageBytes / sizeof(uint32_t));
  std::iota(words.begin(), words.end(), static_cast<uint32_t>(tag));
  return words;
}

void forget(ucs_status_ptr_t request) {
  if (UCS_PTR_IS_PTR(request)) {
    ucp_request_release(request);
  }
}

}  // namespace

LaneTrial::LaneTrial(Rail& rail) : worker_(&rail) {
  rail.contact.worker_address = worker_.address();
}

void LaneTrial::start(const Circle& circle, Observation& path) {
  const ucp_ep_params_t peer{.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                             .address = reinterpret_cast<const ucp_address_t*>(
                                 circle.far_end(path).contact.worker_address.data())};
  ucp_ep_h endpoint = nullptr;
  if (ucp_ep_create(worker_.get(), &peer, &endpoint) != UCS_OK) {
    return;  // The library sees no path here, so a job would have none.
  }
  const ucp_tag_t ours = tag_of(circle.self, path.rail);
  const ucp_tag_t theirs = tag_of(path.peer, path.peer_rail);
  Swap& swap = swaps_.emplace_back(Swap{path, message_with(ours), message_with(theirs)});
  swap.received.resize(swap.expected.size());

  const ucp_request_param_t plain{};
  forget(ucp_tag_send_nbx(endpoint, swap.sent.data(), kMessageBytes, ours, &plain));
  ucp_request_param_t checked{.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK |
                                              UCP_OP_ATTR_FIELD_USER_DATA |
                                              UCP_OP_ATTR_FLAG_NO_IMM_CMPL,
                              .user_data = &swap};
  checked.cb.recv = [](void*, ucs_status_t status, const ucp_tag_recv_info_t*, void* argument) {
    const Swap& done = *static_cast<Swap*>(argument);
    done.path.lane_delivered = status == UCS_OK && done.received == done.expected;
  };
  forget(ucp_tag_recv_nbx(worker_.get(), swap.received.data(), kMessageBytes, theirs, UINT64_MAX,
                          &checked));
}

void LaneTrial::step() {
  constexpr int kMostRounds = 64;  // the other rails need their turn
  for (int round = 0; round < kMostRounds && ucp_worker_progress(worker_.get()) != 0; ++round) {
  }
}

}  // namespace ucxft::inspect
