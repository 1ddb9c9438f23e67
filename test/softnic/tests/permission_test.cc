// Keys, bounds, access flags and the limit on READs.
#include "softnic/tests/fixture.h"

namespace softnic::test {
namespace {

constexpr uint32_t kLength = 104;  // too long for a CQE

struct Operation {
  ibv_wr_opcode opcode;
  int needs;
  uint32_t length;
};
constexpr Operation kOperations[] = {{IBV_WR_RDMA_WRITE, IBV_ACCESS_REMOTE_WRITE, kLength},
                                     {IBV_WR_RDMA_READ, IBV_ACCESS_REMOTE_READ, kLength},
                                     {IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_ACCESS_REMOTE_ATOMIC, 8}};

enum class Flaw { kNone, kOtherDomain, kDeregistered, kStartsLate, kEndsEarly, kLacksAccess };
constexpr Flaw kFlaws[] = {Flaw::kNone,       Flaw::kOtherDomain, Flaw::kDeregistered,
                           Flaw::kStartsLate, Flaw::kEndsEarly,   Flaw::kLacksAccess};

// A key for the first `length` bytes of an end's memory, but for its flaw.
struct Key {
  Key(End& end, Flaw flaw, uint32_t length, int lesser_access)
      : other(ibv_alloc_pd(end.context.get()), ibv_dealloc_pd),
        mr(ibv_reg_mr(flaw == Flaw::kOtherDomain ? other.get() : end.pd.get(),
                      end.memory.data() + (flaw == Flaw::kStartsLate ? 1 : 0),
                      length - (flaw == Flaw::kEndsEarly ? 1 : 0),
                      flaw == Flaw::kLacksAccess ? lesser_access : kAllAccess),
           ibv_dereg_mr),
        value(mr->rkey) {
    if (flaw == Flaw::kDeregistered) {
      mr.reset();
    }
  }

  Owned<ibv_pd> other;
  Owned<ibv_mr> mr;
  uint32_t value;
};

class Permission : public Card {
 protected:
  ibv_wc_status run(const ibv_send_wr& request, ibv_sge local) {
    a->post(request, {local});
    run_until_quiet();
    return a->poll().at(0).status;
  }
};

TEST_F(Permission, RemoteKeyMustCoverAndAllowTheOperation) {
  for (const auto& [opcode, needs, length] : kOperations) {
    for (const Flaw flaw : kFlaws) {
      start();
      const auto before = b->bytes(0, length);
      const Key key(*b, flaw, length, kAllAccess & ~needs);
      ibv_send_wr remote = request(1, opcode);
      (needs == IBV_ACCESS_REMOTE_ATOMIC ? remote.wr.atomic.rkey : remote.wr.rdma.rkey) = key.value;
      ASSERT_EQ(run(remote, a->range(0, length)),
                flaw == Flaw::kNone ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR);
      if (flaw != Flaw::kNone) {
        EXPECT_EQ(b->bytes(0, length), before);
        EXPECT_EQ(b->events(), std::vector{IBV_EVENT_QP_ACCESS_ERR});
        EXPECT_EQ(b->query().qp_state, IBV_QPS_ERR);
      }
    }
  }
}

TEST_F(Permission, LocalKeyMustCoverAndAllowTheOperation) {
  for (const auto& [opcode, needs, length] : kOperations) {
    for (const Flaw flaw : kFlaws) {
      start();
      const Key key(*a, flaw, length, 0);
      const bool suffices =
          flaw == Flaw::kNone || (flaw == Flaw::kLacksAccess && opcode == IBV_WR_RDMA_WRITE);
      EXPECT_EQ(run(request(1, opcode), {a->range(0, 0).addr, length, key.value}),
                suffices ? IBV_WC_SUCCESS : IBV_WC_LOC_PROT_ERR);
    }
  }
}

TEST_F(Permission, ReceiveKeyMustCoverAndAllowTheMessage) {
  for (const Flaw flaw : kFlaws) {
    start();
    const Key key(*b, flaw, kLength, 0);
    b->post_receive(9, {b->range(0, 0).addr, kLength, key.value});
    const bool sound = flaw == Flaw::kNone;
    EXPECT_EQ(run(request(1, IBV_WR_SEND), a->range(0, kLength)),
              sound ? IBV_WC_SUCCESS : IBV_WC_REM_OP_ERR);
    EXPECT_EQ(b->done(), (Dones{{9, sound ? IBV_WC_SUCCESS : IBV_WC_LOC_PROT_ERR}}));
  }
}

TEST_F(Permission, OtherCardsKeyFailsInItsTurn) {
  a->post(request(1, IBV_WR_RDMA_WRITE), {a->range(0, 8)});
  a->post(request(2, IBV_WR_RDMA_WRITE), {{a->range(0, 8).addr, 8, b->mr->lkey}});
  a->post(request(3, IBV_WR_RDMA_WRITE), {a->range(0, 8)});
  run_until_quiet();
  EXPECT_EQ(a->done(), (Dones{{1}, {2, IBV_WC_LOC_PROT_ERR}, {3, IBV_WC_WR_FLUSH_ERR}}));
  EXPECT_EQ(b->query().rq_psn, psn(1));
}

TEST_F(Permission, WriteThatEndsBeyondTheRegionPlacesNothing) {
  const auto before = b->memory;
  EXPECT_EQ(run(request(1, IBV_WR_RDMA_WRITE, before.size() - kMtu), a->range(0, kMtu + 1)),
            IBV_WC_REM_ACCESS_ERR);
  EXPECT_TRUE(b->memory == before);
}

TEST_F(Permission, QueuePairMustEnableTheOperation) {
  for (const Operation& operation : kOperations) {
    for (const int access : {operation.needs, kAllAccess & ~operation.needs}) {
      start();
      b->reconnect(*a, [&](ibv_qp_attr& attributes) { attributes.qp_access_flags = access; });
      EXPECT_EQ(run(request(1, operation.opcode), a->range(0, operation.length)),
                access == operation.needs ? IBV_WC_SUCCESS : IBV_WC_REM_INV_REQ_ERR);
    }
  }
}

TEST_F(Permission, RequesterHoldsReadsBackAndResponderRefusesOneTooMany) {
  const struct {
    uint8_t depth;
    Dones done;
  } cases[] = {
      {2, {{1}, {2}, {3}}},
      {1, {{1}, {2, IBV_WC_REM_INV_REQ_ERR}, {3, IBV_WC_WR_FLUSH_ERR}}},
      {0, {{1, IBV_WC_REM_INV_REQ_ERR}, {2, IBV_WC_WR_FLUSH_ERR}, {3, IBV_WC_WR_FLUSH_ERR}}}};
  for (const auto& expected : cases) {
    start();
    b->reconnect(*a,
                 [&](ibv_qp_attr& attributes) { attributes.max_dest_rd_atomic = expected.depth; });
    for (uint64_t id = 1; id <= 3; ++id) {
      a->post(request(id, IBV_WR_RDMA_READ), {a->range(0, 8)});
    }
    read_doorbells();
    EXPECT_EQ(counters(0).packets_sent, 2U);
    run_until_quiet();
    EXPECT_EQ(a->done(), expected.done);
  }
}

}  // namespace
}  // namespace softnic::test
