// Two ends of a connection on the software card, made with nothing but rdma-core.
#pragma once

#include <gtest/gtest.h>
#include <infiniband/mlx5dv.h>

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "softnic/softnic.h"

namespace softnic::test {

constexpr uint32_t kMtu = 1024;
constexpr uint32_t kFirstPsn = 0xfffffe;  // so that almost every test crosses the wrap
constexpr uint32_t kQkey = 0x1234;
constexpr int kAllAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                           IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
constexpr int kRetries = 2;
constexpr std::chrono::nanoseconds kOneTry{4096LL << 18};

struct Options {
  ibv_qp_type type = IBV_QPT_RC;
  bool shared_receives = false;
  uint8_t rnr_retries = 7;
  int cq_entries = 256;
  uint32_t cqe_size = 64;
  bool signal_all = false;
  uint32_t create_flags = 0;  // MLX5DV_QP_CREATE_*
  uint16_t pkey_index = 0;
  uint8_t gid_index = 0;
  bool global = false;  // RoCE always is
  uint8_t service_level = 0;
  uint8_t traffic_class = 0;
};

struct Done {
  uint64_t id;
  ibv_wc_status status = IBV_WC_SUCCESS;

  bool operator==(const Done&) const = default;
  friend void PrintTo(const Done& done, std::ostream* out) {
    *out << done.id << ": " << ibv_wc_status_str(done.status);
  }
};
using Dones = std::vector<Done>;

template <class Object>
using Owned = std::unique_ptr<Object, int (*)(Object*)>;

class End {
 public:
  End(int device, const Options& options);

  [[nodiscard]] Owned<ibv_qp> create_qp() const;
  // `adjust` may change the attributes first. Returns the first error of ibv_modify_qp.
  int try_connect(const End& peer, const std::function<void(ibv_qp_attr&)>& adjust);
  void connect(const End& peer, const std::function<void(ibv_qp_attr&)>& adjust = {}) {
    EXPECT_EQ(try_connect(peer, adjust), 0);
  }
  void reconnect(const End& peer, const std::function<void(ibv_qp_attr&)>& adjust) {
    EXPECT_EQ(set_state(IBV_QPS_RESET), 0);
    connect(peer, adjust);
  }
  int set_state(ibv_qp_state state);
  [[nodiscard]] ibv_qp_attr query() const;
  [[nodiscard]] ibv_ah_attr address() const;

  [[nodiscard]] ibv_sge range(size_t offset, uint32_t length) const;
  [[nodiscard]] std::vector<uint8_t> bytes(size_t offset, size_t length) const;
  void post_receive(uint64_t id, ibv_sge into);
  void post(ibv_send_wr request, std::vector<ibv_sge> ranges);

  std::vector<ibv_wc> poll();
  Dones done();
  std::vector<ibv_event_type> events();

  Options options;
  std::vector<uint8_t> memory;  // starts with a pattern that differs between devices
  Owned<ibv_context> context;
  Owned<ibv_pd> pd;
  Owned<ibv_mr> mr;
  Owned<ibv_comp_channel> channel;
  Owned<ibv_cq> cq;
  Owned<ibv_srq> srq;
  Owned<ibv_qp> qp;
};

class Card : public ::testing::Test {
 protected:
  void start(const Options& options = {}, const Config& config = {.mode = Mode::kStepped});
  void SetUp() override { start(); }
  void TearDown() override { check_misuses(); }

  // Until the next start(), the device must see this misuse first; without this call, none at all.
  void expect_misuse(int device, std::string cause);

  // A signalled request from `a`; RDMA goes to `remote_offset` in b's memory.
  [[nodiscard]] ibv_send_wr request(uint64_t id, ibv_wr_opcode opcode,
                                    size_t remote_offset = 0) const;
  void send(uint64_t id, uint32_t length) {
    a->post(request(id, IBV_WR_SEND), {a->range(0, length)});
  }

  // Sends from `a` to `b` on either service, and tells whether it arrived.
  bool reaches_b(std::optional<ibv_ah_attr> datagram_path = {});

  std::optional<End> a;  // on mlx5_0
  std::optional<End> b;  // on mlx5_1

 private:
  void check_misuses();

  std::array<std::string, 2> expected_misuses_;
};

inline uint32_t psn(uint32_t count) { return (kFirstPsn + count) & 0xffffff; }

bool is_readable(int fd, int timeout_ms = 0);

}  // namespace softnic::test
