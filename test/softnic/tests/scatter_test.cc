// Small payloads that arrive inside the CQE, from where libmlx5 copies them when it is polled.
#include "softnic/tests/fixture.h"

namespace softnic::test {
namespace {

class Scatter : public Card {
 protected:
  // Whether the data of `from` reaches `to` only when `to` polls.
  static bool arrives_in_cqe(const End& from, End& to, uint32_t length) {
    const auto before = to.bytes(0, length);
    const auto sent = from.bytes(0, length);
    run_until_quiet();
    const bool untouched = to.bytes(0, length) == before;
    EXPECT_EQ(to.done(), Dones{{1}});
    EXPECT_EQ(to.bytes(0, length), sent);
    return untouched;
  }

  bool send_uses_cqe(const Options& options, uint32_t length) {
    start(options);
    b->post_receive(1, b->range(0, 100));
    send(1, length);
    return arrives_in_cqe(*a, *b, length);
  }

  bool fetch_uses_cqe(const Options& options, uint32_t length,
                      ibv_wr_opcode opcode = IBV_WR_RDMA_READ) {
    start(options);
    a->post(request(1, opcode), {a->range(0, length)});
    return arrives_in_cqe(*b, *a, length);
  }
};

TEST_F(Scatter, SendThatFitsHalfACqeUsesItUnlessDisabled) {
  EXPECT_TRUE(send_uses_cqe({}, 32));
  EXPECT_FALSE(send_uses_cqe({}, 33));
  EXPECT_TRUE(send_uses_cqe({.cqe_size = 128}, 32));
  EXPECT_TRUE(send_uses_cqe({.cqe_size = 128}, 64));
  EXPECT_FALSE(send_uses_cqe({.cqe_size = 128}, 65));
  EXPECT_FALSE(send_uses_cqe({.create_flags = MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE}, 32));
}

TEST_F(Scatter, ResponseUsesItOnlyIfAllIsSignalledOrItIsAllowed) {
  EXPECT_FALSE(fetch_uses_cqe({}, 32));
  EXPECT_TRUE(fetch_uses_cqe({.signal_all = true}, 32));
  EXPECT_FALSE(fetch_uses_cqe({.signal_all = true}, 33));
  EXPECT_TRUE(fetch_uses_cqe({.signal_all = true}, 8, IBV_WR_ATOMIC_FETCH_AND_ADD));
  EXPECT_TRUE(fetch_uses_cqe({.create_flags = MLX5DV_QP_CREATE_ALLOW_SCATTER_TO_CQE}, 32));
  EXPECT_FALSE(fetch_uses_cqe(
      {.signal_all = true, .create_flags = MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE}, 32));
}

TEST_F(Scatter, ResponseFillsHalfOfALargeCqe) {
  if (RDMA_CORE_VERSION < 65) {
    GTEST_SKIP() << "an older libmlx5 may copy it from the wrong place (rdma-core's pull 1743)";
  }
  EXPECT_TRUE(fetch_uses_cqe({.cqe_size = 128, .signal_all = true}, 64));
}

TEST_F(Scatter, UnsignalledResponseGoesToMemory) {
  start({.create_flags = MLX5DV_QP_CREATE_ALLOW_SCATTER_TO_CQE});
  ibv_send_wr read = request(1, IBV_WR_RDMA_READ);
  read.send_flags = 0;
  a->post(read, {a->range(0, 32)});
  run_until_quiet();
  EXPECT_EQ(a->bytes(0, 32), b->bytes(0, 32));
}

}  // namespace
}  // namespace softnic::test
