// Lost packets, missing receives, and the timers that deal with them.
#include "softnic/tests/fixture.h"

namespace softnic::test {
namespace {

using Loss = Card;
using std::chrono::microseconds;
using std::chrono::nanoseconds;

TEST_F(Loss, EveryOperationHappensOnceWhicheverPacketIsLost) {
  constexpr int kPackets = 17;  // 10 requests and 7 responses
  for (int lost = 0; lost < kPackets; ++lost) {
    SCOPED_TRACE(lost);
    start();
    b->memory[0] = 0;
    b->post_receive(8, b->range(10000, 3000));
    b->post_receive(9, b->range(20000, 3000));
    send(1, 3000);
    a->post(request(2, IBV_WR_RDMA_READ, 30000), {a->range(30000, 2000)});
    a->post(request(3, IBV_WR_ATOMIC_FETCH_AND_ADD), {a->range(40000, 8)});
    a->post(request(4, IBV_WR_RDMA_WRITE, 50000), {a->range(0, 3000)});
    send(5, 2000);
    drop_if([left = lost](const PacketInfo&) mutable { return left-- == 0; });
    run_until_quiet();
    advance_clock(kOneTry);
    run_until_quiet();

    EXPECT_EQ(counters(0).packets_dropped + counters(1).packets_dropped, 1U);
    EXPECT_EQ(a->done(), (Dones{{1}, {2}, {3}, {4}, {5}}));
    EXPECT_EQ(b->done(), (Dones{{8}, {9}}));
    EXPECT_EQ(b->bytes(10000, 3000), a->bytes(0, 3000));
    EXPECT_EQ(a->bytes(30000, 2000), b->bytes(30000, 2000));
    EXPECT_EQ(a->memory[40000], 0);
    EXPECT_EQ(b->memory[0], 1);
    EXPECT_EQ(b->bytes(50000, 3000), a->bytes(0, 3000));
    // Only the last request and its acknowledgement have nothing behind them to reveal the loss.
    EXPECT_EQ(counters(0).timeouts, lost == 9 || lost == kPackets - 1 ? 1U : 0U);
  }
}

TEST_F(Loss, ReadLongerThanTheWindowSurvivesALoss) {
  constexpr uint32_t kPart = 1 << 21;
  std::vector<uint8_t> source(3 * kPart, 5);
  std::fill_n(source.end() - kPart, kPart, 7);
  const Owned<ibv_mr> mr(
      ibv_reg_mr(b->pd.get(), source.data(), source.size(), IBV_ACCESS_REMOTE_READ), ibv_dereg_mr);
  ibv_send_wr read = request(1, IBV_WR_RDMA_READ);
  read.wr.rdma = {reinterpret_cast<uintptr_t>(source.data()), mr->rkey};
  a->post(read, std::vector(3, a->range(0, kPart)));
  drop_if([left = 3000](const PacketInfo&) mutable { return left-- == 0; });
  read_doorbells();
  deliver_next();
  EXPECT_EQ(b->query().rq_psn, psn(source.size() / kMtu));
  EXPECT_EQ(counters(1).packets_sent, 4096U);
  run_until_quiet();
  EXPECT_EQ(a->done(), Dones{{1}});
  EXPECT_TRUE(a->memory == std::vector<uint8_t>(kPart, 7));
}

TEST_F(Loss, WithoutAcknowledgementsTheSenderFailsWhatWasDelivered) {
  drop_acks_from(1);
  for (const uint64_t id : {1, 2}) {
    b->post_receive(id, b->range(0, 100));
    send(id, 100);
  }
  for (int attempt = 0; attempt <= kRetries; ++attempt) {
    run_until_quiet();
    advance_clock(kOneTry - nanoseconds(1));
    EXPECT_FALSE(next_packet());
    EXPECT_EQ(a->done(), Dones{});
    advance_clock(nanoseconds(1));
  }
  EXPECT_EQ(a->done(), (Dones{{1, IBV_WC_RETRY_EXC_ERR}, {2, IBV_WC_WR_FLUSH_ERR}}));
  EXPECT_EQ(b->done(), (Dones{{1}, {2}}));
  EXPECT_EQ(b->query().rq_psn, psn(2));
}

TEST_F(Loss, SendWaitsForAReceive) {
  send(1, 2000);
  run_until_quiet();
  EXPECT_EQ(b->query().rq_psn, kFirstPsn);
  b->post_receive(9, b->range(0, 2000));
  advance_clock(microseconds(1279));
  EXPECT_EQ(run_until_quiet(), 0U);
  advance_clock(microseconds(1));
  run_until_quiet();
  EXPECT_EQ(a->done(), Dones{{1}});
  EXPECT_EQ(b->done(), Dones{{9}});
}

TEST_F(Loss, RnrRetriesRunOut) {
  start({.rnr_retries = 1});
  send(1, 100);
  run_until_quiet();
  EXPECT_EQ(a->done(), Dones{});
  advance_clock(microseconds(1280));
  run_until_quiet();
  EXPECT_EQ(a->done(), (Dones{{1, IBV_WC_RNR_RETRY_EXC_ERR}}));
}

TEST_F(Loss, PortThatIsDownPassesNothingAndTellsItsOwnerOnly) {
  set_port_up(1, false);
  EXPECT_EQ(b->events(), std::vector{IBV_EVENT_PORT_ERR});
  EXPECT_TRUE(a->events().empty());
  a->post(request(1, IBV_WR_RDMA_WRITE), {a->range(0, 8)});
  run_until_quiet();
  EXPECT_EQ(counters(1).packets_received, 0U);
  set_port_up(1, true);
  EXPECT_EQ(b->events(), std::vector{IBV_EVENT_PORT_ACTIVE});
  advance_clock(kOneTry);
  run_until_quiet();
  EXPECT_EQ(a->done(), Dones{{1}});
}

}  // namespace
}  // namespace softnic::test
