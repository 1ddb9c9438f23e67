#include "softnic/tests/fixture.h"

#include <poll.h>

#include <string>
#include <system_error>

namespace softnic::test {
namespace {

template <class Object>
Owned<Object> own(Object* object, int (*destroy)(Object*)) {
  if (object == nullptr) {
    throw std::system_error(errno, std::generic_category(), typeid(Object).name());
  }
  return {object, destroy};
}

ibv_context* open_device(int index) {
  ibv_device** devices = ibv_get_device_list(nullptr);
  ibv_context* context = nullptr;
  for (ibv_device** device = devices; device != nullptr && *device != nullptr; ++device) {
    if (ibv_get_device_name(*device) == "mlx5_" + std::to_string(index)) {
      context = ibv_open_device(*device);
    }
  }
  ibv_free_device_list(devices);
  return context;
}

ibv_cq* create_cq(ibv_context* context, ibv_comp_channel* channel, const Options& options) {
  ibv_cq_init_attr_ex init{.cqe = static_cast<uint32_t>(options.cq_entries), .channel = channel};
  mlx5dv_cq_init_attr layout{.comp_mask = MLX5DV_CQ_INIT_ATTR_MASK_CQE_SIZE,
                             .cqe_size = static_cast<uint16_t>(options.cqe_size)};
  return ibv_cq_ex_to_cq(mlx5dv_create_cq(context, &init, &layout));
}

}  // namespace

bool is_readable(int fd, int timeout_ms) {
  pollfd wanted{.fd = fd, .events = POLLIN};
  return ::poll(&wanted, 1, timeout_ms) == 1;
}

End::End(int device, const Options& options)
    : options(options),
      memory(1 << 21),
      context(own(open_device(device), ibv_close_device)),
      pd(own(ibv_alloc_pd(context.get()), ibv_dealloc_pd)),
      mr(own(ibv_reg_mr(pd.get(), memory.data(), memory.size(), kAllAccess), ibv_dereg_mr)),
      channel(own(ibv_create_comp_channel(context.get()), ibv_destroy_comp_channel)),
      cq(own(create_cq(context.get(), channel.get(), options), ibv_destroy_cq)),
      srq(nullptr, ibv_destroy_srq),
      qp(nullptr, ibv_destroy_qp) {
  for (size_t i = 0; i < memory.size(); ++i) {
    memory[i] = i % 251 + device + 1;
  }
  if (options.shared_receives) {
    ibv_srq_init_attr shared{.attr = {.max_wr = 7, .max_sge = 1}};
    srq = own(ibv_create_srq(pd.get(), &shared), ibv_destroy_srq);
  }
  qp = create_qp();
}

Owned<ibv_qp> End::create_qp() const {
  ibv_qp_init_attr_ex init{.send_cq = cq.get(),
                           .recv_cq = cq.get(),
                           .srq = srq.get(),
                           .cap = {.max_send_wr = 16,
                                   .max_recv_wr = srq ? 0U : 16U,
                                   .max_send_sge = 4,
                                   .max_recv_sge = 1,
                                   .max_inline_data = 200},
                           .qp_type = options.type,
                           .sq_sig_all = options.signal_all,
                           .comp_mask = IBV_QP_INIT_ATTR_PD,
                           .pd = pd.get()};
  mlx5dv_qp_init_attr flags{.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS,
                            .create_flags = options.create_flags};
  return own(mlx5dv_create_qp(context.get(), &init, &flags), ibv_destroy_qp);
}

ibv_ah_attr End::address() const {
  ibv_port_attr port{.max_mtu = IBV_MTU_1024, .active_mtu = IBV_MTU_1024};
  EXPECT_EQ(ibv_query_port(context.get(), 1, &port), 0);
  ibv_ah_attr address{
      .grh = {.sgid_index = options.gid_index, .traffic_class = options.traffic_class},
      .dlid = port.lid,
      .sl = options.service_level,
      .is_global = options.global || port.link_layer == IBV_LINK_LAYER_ETHERNET,
      .port_num = 1};
  EXPECT_EQ(ibv_query_gid(context.get(), 1, options.gid_index, &address.grh.dgid), 0);
  return address;
}

int End::try_connect(const End& peer, const std::function<void(ibv_qp_attr&)>& adjust) {
  ibv_qp_attr attributes{.path_mtu = IBV_MTU_1024,
                         .qkey = kQkey,
                         .rq_psn = kFirstPsn,
                         .sq_psn = kFirstPsn,
                         .dest_qp_num = peer.qp->qp_num,
                         .qp_access_flags = kAllAccess,
                         .ah_attr = peer.address(),
                         .pkey_index = options.pkey_index,
                         .max_rd_atomic = 2,
                         .max_dest_rd_atomic = 2,
                         .min_rnr_timer = 14,  // 1.28 ms
                         .port_num = 1,
                         .timeout = 18,
                         .retry_cnt = kRetries,
                         .rnr_retry = options.rnr_retries};
  if (adjust) {
    adjust(attributes);
  }
  int error = 0;
  const auto move_to = [&](ibv_qp_state state, int rc_mask, int ud_mask) {
    attributes.qp_state = state;
    const int mask = IBV_QP_STATE | (options.type == IBV_QPT_RC ? rc_mask : ud_mask);
    error = error != 0 ? error : ibv_modify_qp(qp.get(), &attributes, mask);
  };
  constexpr int kPort = IBV_QP_PKEY_INDEX | IBV_QP_PORT;
  move_to(IBV_QPS_INIT, kPort | IBV_QP_ACCESS_FLAGS, kPort | IBV_QP_QKEY);
  move_to(IBV_QPS_RTR,
          IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
              IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
          0);
  move_to(IBV_QPS_RTS,
          IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
              IBV_QP_MAX_QP_RD_ATOMIC,
          IBV_QP_SQ_PSN);
  return error;
}

int End::set_state(ibv_qp_state state) {
  ibv_qp_attr attributes{.qp_state = state, .path_mtu = IBV_MTU_1024};
  return ibv_modify_qp(qp.get(), &attributes, IBV_QP_STATE);
}

ibv_qp_attr End::query() const {
  ibv_qp_attr attributes{.path_mtu = IBV_MTU_1024};
  ibv_qp_init_attr init{.qp_type = options.type};
  EXPECT_EQ(
      ibv_query_qp(qp.get(), &attributes, IBV_QP_STATE | IBV_QP_RQ_PSN | IBV_QP_SQ_PSN, &init), 0);
  return attributes;
}

ibv_sge End::range(size_t offset, uint32_t length) const {
  return {reinterpret_cast<uintptr_t>(memory.data()) + offset, length, mr->lkey};
}

std::vector<uint8_t> End::bytes(size_t offset, size_t length) const {
  return {memory.data() + offset, memory.data() + offset + length};
}

void End::post_receive(uint64_t id, ibv_sge into) {
  ibv_recv_wr request{.wr_id = id, .sg_list = &into, .num_sge = 1};
  ibv_recv_wr* refused = nullptr;
  EXPECT_EQ(srq ? ibv_post_srq_recv(srq.get(), &request, &refused)
                : ibv_post_recv(qp.get(), &request, &refused),
            0);
}

void End::post(ibv_send_wr request, std::vector<ibv_sge> ranges) {
  request.sg_list = ranges.data();
  request.num_sge = static_cast<int>(ranges.size());
  ibv_send_wr* refused = nullptr;
  EXPECT_EQ(ibv_post_send(qp.get(), &request, &refused), 0);
}

std::vector<ibv_wc> End::poll() {
  std::vector<ibv_wc> completions(64);
  const int count = ibv_poll_cq(cq.get(), static_cast<int>(completions.size()), completions.data());
  EXPECT_GE(count, 0);
  completions.resize(std::max(count, 0));
  return completions;
}

Dones End::done() {
  Dones all;
  for (const ibv_wc& completion : poll()) {
    all.push_back({completion.wr_id, completion.status});
  }
  return all;
}

std::vector<ibv_event_type> End::events() {
  std::vector<ibv_event_type> types;
  ibv_async_event event;
  while (is_readable(context->async_fd) && ibv_get_async_event(context.get(), &event) == 0) {
    types.push_back(event.event_type);
    ibv_ack_async_event(&event);
  }
  return types;
}

void Card::expect_misuse(int device, std::string cause) {
  tolerate_misuse(device);
  expected_misuses_.at(device) = std::move(cause);
}

void Card::check_misuses() {
  for (int device = 0; a && device < 2; ++device) {
    const std::string expected = std::exchange(expected_misuses_[device], "");
    const std::vector<std::string> seen = misuses(device);
    EXPECT_EQ(counters(device).misuses, seen.size());
    if (expected.empty()) {
      EXPECT_EQ(seen, std::vector<std::string>{});
    } else {
      EXPECT_PRED_FORMAT2(::testing::IsSubstring, expected, seen.empty() ? "" : seen.front());
    }
  }
}

void Card::start(const Options& options, const Config& config) {
  check_misuses();
  a.reset();
  b.reset();
  reset(config);
  a.emplace(0, options);
  b.emplace(1, options);
  a->connect(*b);
  b->connect(*a);
}

bool Card::reaches_b(std::optional<ibv_ah_attr> datagram_path) {
  ibv_send_wr message = request(1, IBV_WR_SEND);
  Owned<ibv_ah> handle(nullptr, ibv_destroy_ah);
  if (a->options.type == IBV_QPT_UD) {
    ibv_ah_attr path = datagram_path.value_or(b->address());
    handle = own(ibv_create_ah(a->pd.get(), &path), ibv_destroy_ah);
    message.wr.ud = {handle.get(), b->qp->qp_num, kQkey};
  }
  b->post_receive(9, b->range(0, 200));
  a->post(message, {a->range(0, 100)});
  run_until_quiet();
  return b->done() == Dones{{9}};
}

ibv_send_wr Card::request(uint64_t id, ibv_wr_opcode opcode, size_t remote_offset) const {
  ibv_send_wr request{.wr_id = id, .opcode = opcode, .send_flags = IBV_SEND_SIGNALED};
  const uint64_t address = b->range(remote_offset, 0).addr;
  if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
    request.wr.atomic = {.remote_addr = address, .compare_add = 1, .rkey = b->mr->rkey};
  } else {
    request.wr.rdma = {address, b->mr->rkey};
  }
  return request;
}

}  // namespace softnic::test
