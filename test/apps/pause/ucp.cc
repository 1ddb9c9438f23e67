// With nobody away, an operation is a tag round trip. A receiver that is away is the target of a
// fetching atomic. A sender that is away has offered all its messages, and one is received.

#include <ucp/api/ucp.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <memory>
#include <stdexcept>

#include "probe.h"

namespace ucxft::apps {
namespace {

constexpr int kOffers = 10'000;
constexpr ucp_request_param_t kPlain{};

struct Target {
  uint64_t address;
  std::array<char, 1024> key;
};

void check(ucs_status_t status) {
  if (status != UCS_OK) {
    throw std::runtime_error(ucs_status_string(status));
  }
}

ucs_sock_addr_t for_ucp(const sockaddr_in& address) {
  return {reinterpret_cast<const sockaddr*>(&address), sizeof(address)};
}

// It lives until the process exits.
struct Side {
  explicit Side(const std::string& away) {
    ucp_config_t* config = nullptr;
    check(ucp_config_read(nullptr, nullptr, &config));
    check(ucp_config_modify(config, "RNDV_THRESH", away == "sender" ? "0" : "auto"));
    const ucp_params_t params{.field_mask = UCP_PARAM_FIELD_FEATURES,
                              .features = UCP_FEATURE_TAG | UCP_FEATURE_AMO64 | UCP_FEATURE_WAKEUP};
    check(ucp_init(&params, config, &context));
    ucp_config_release(config);
    const ucp_worker_params_t defaults{};
    check(ucp_worker_create(context, &defaults, &worker));
  }

  void progress_until(const std::function<bool()>& holds) const {
    while (!holds()) {
      if (ucp_worker_progress(worker) == 0) {
        check(ucp_worker_wait(worker));
      }
    }
  }

  void wait(ucs_status_ptr_t request) const {
    if (!UCS_PTR_IS_PTR(request)) {
      return check(UCS_PTR_RAW_STATUS(request));
    }
    progress_until([&] { return ucp_request_check_status(request) != UCS_INPROGRESS; });
    check(ucp_request_check_status(request));
    ucp_request_free(request);
  }

  void send(const auto& data) const { wait(ucp_tag_send_nbx(ep, &data, sizeof(data), 0, &kPlain)); }
  void receive(auto& data) const {
    wait(ucp_tag_recv_nbx(worker, &data, sizeof(data), 0, 0, &kPlain));
  }

  ucp_context_h context = nullptr;
  ucp_worker_h worker = nullptr;
  ucp_ep_h ep = nullptr;
  uint64_t word = 0;
};

Target expose_word(Side& side) {
  const ucp_mem_map_params_t params{
      .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
      .address = &side.word,
      .length = sizeof(side.word)};
  ucp_mem_h memory = nullptr;
  check(ucp_mem_map(side.context, &params, &memory));
  void* key = nullptr;
  size_t size = 0;
  check(ucp_rkey_pack(side.context, memory, &key, &size));
  Target target{reinterpret_cast<uintptr_t>(&side.word), {}};
  std::memcpy(target.key.data(), key, size);
  ucp_rkey_buffer_release(key);
  return target;
}

Operation fetch_and_add(const std::shared_ptr<Side>& side) {
  Target target{};
  side->receive(target);
  ucp_rkey_h key = nullptr;
  check(ucp_ep_rkey_unpack(side->ep, target.key.data(), &key));
  return [side, key, address = target.address] {
    const uint64_t one = 1;
    const ucp_request_param_t param{
        .op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER,
        .datatype = ucp_dt_make_contig(sizeof(one)),
        .reply_buffer = &side->word};
    side->wait(ucp_atomic_op_nbx(side->ep, UCP_ATOMIC_OP_ADD, &one, 1, address, key, &param));
  };
}

}  // namespace

Operation connect_ucp(const sockaddr_in& server, const std::string& away) {
  const auto side = std::make_shared<Side>(away);
  const ucp_ep_params_t params{
      .field_mask = UCP_EP_PARAM_FIELD_FLAGS | UCP_EP_PARAM_FIELD_SOCK_ADDR,
      .flags = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER,
      .sockaddr = for_ucp(server)};
  check(ucp_ep_create(side->worker, &params, &side->ep));
  if (away == "receiver") {
    return fetch_and_add(side);
  }
  return [side, round_trip = away != "sender"] {
    if (round_trip) {
      side->send(side->word);
    }
    side->receive(side->word);
  };
}

void serve_ucp(const sockaddr_in& address, const std::string& away) {
  Side side(away);
  const ucp_listener_params_t params{
      .field_mask = UCP_LISTENER_PARAM_FIELD_SOCK_ADDR | UCP_LISTENER_PARAM_FIELD_ACCEPT_HANDLER,
      .sockaddr = for_ucp(address),
      .accept_handler = {[](ucp_ep_h ep, void* to) { static_cast<Side*>(to)->ep = ep; }, &side}};
  ucp_listener_h listener = nullptr;
  check(ucp_listener_create(side.worker, &params, &listener));
  side.progress_until([&] { return side.ep != nullptr; });
  if (away == "receiver") {
    side.send(expose_word(side));
  } else if (away == "sender") {
    for (int i = 0; i < kOffers; ++i) {
      ucp_request_free(ucp_tag_send_nbx(side.ep, &side.word, sizeof(side.word), 0, &kPlain));
    }
  } else {
    for (;;) {
      side.receive(side.word);
      side.send(side.word);
    }
  }
  pause();
}

}  // namespace ucxft::apps
