// What the process sees of the card besides its queues: events, files and forks.
#include <sys/wait.h>

#include <csignal>
#include <filesystem>

#include "softnic/tests/fixture.h"

namespace softnic::test {
namespace {

using Process = Card;
namespace fs = std::filesystem;

fs::path pci_directory(int device) {
  return fs::canonical("/sys/class/infiniband/mlx5_" + std::to_string(device) + "/device");
}

TEST_F(Process, EachArmingGivesOneEvent) {
  const auto complete_one = [&] {
    a->post(request(1, IBV_WR_RDMA_WRITE), {});
    run_until_quiet();
  };
  for (int round = 0; round < 6; ++round) {
    complete_one();
    EXPECT_FALSE(is_readable(a->channel->fd));
    ASSERT_EQ(ibv_req_notify_cq(a->cq.get(), 0), 0);
    read_doorbells();  // the unpolled completion counts
    ASSERT_TRUE(is_readable(a->channel->fd));
    ibv_cq* cq = nullptr;
    void* cq_context = nullptr;
    ASSERT_EQ(ibv_get_cq_event(a->channel.get(), &cq, &cq_context), 0);
    ibv_ack_cq_events(cq, 1);
    a->poll();
  }
}

TEST_F(Process, SolicitedArmingIgnoresOtherMessages) {
  ASSERT_EQ(ibv_req_notify_cq(b->cq.get(), 1), 0);
  for (const unsigned flags : {0U, unsigned{IBV_SEND_SOLICITED}}) {
    b->post_receive(9, b->range(0, 1));
    a->post({.opcode = IBV_WR_SEND, .send_flags = flags}, {});
    run_until_quiet();
    EXPECT_EQ(is_readable(b->channel->fd), flags != 0);
  }
}

TEST_F(Process, DestroyingAQueuePairWithdrawsItsEventsOnly) {
  start({.shared_receives = true});
  ASSERT_EQ(a->set_state(IBV_QPS_ERR), 0);
  set_port_up(0, false);
  a->qp.reset();
  EXPECT_EQ(a->events(), std::vector{IBV_EVENT_PORT_ERR});
}

TEST_F(Process, DevicesHaveTheirOwnGidsAndPciAddresses) {
  ibv_gid_entry table[2];
  ASSERT_EQ(ibv_query_gid_table(b->context.get(), table, 2, 0), 1);
  EXPECT_EQ(table[0].gid_type, IBV_GID_TYPE_ROCE_V2);
  EXPECT_EQ(be64toh(table[0].gid.global.interface_id), 0xffff'c000'0202U);
  EXPECT_NE(pci_directory(0).filename(), pci_directory(1).filename());
}

TEST_F(Process, ResetRemovesTheFiles) {
  const fs::path files = pci_directory(0);
  start();
  EXPECT_FALSE(fs::exists(files));
}

TEST_F(Process, ChildCannotDisturbItsParentsDevices) {
  const auto use_and_exit = [&] {
    const bool refused = a->set_state(IBV_QPS_ERR) != 0;
    close(a->context->cmd_fd);
    std::exit(refused ? 0 : 1);
  };
  EXPECT_EXIT(use_and_exit(), ::testing::ExitedWithCode(0), "");
  EXPECT_TRUE(fs::exists(pci_directory(0)));
  a->post(request(1, IBV_WR_RDMA_WRITE), {});
  run_until_quiet();
  EXPECT_EQ(a->done(), Dones{{1}});
}

TEST_F(Process, FilesOfAKilledProcessAreRemovedByTheNext) {
  const fs::path note = pci_directory(0) / "child";
  const auto make_devices_and_die = [&] {
    reset();
    fs::create_symlink(pci_directory(0), note);
    raise(SIGKILL);
  };
  EXPECT_EXIT(make_devices_and_die(), ::testing::KilledBySignal(SIGKILL), "");
  const fs::path abandoned = fs::read_symlink(note);
  start();
  EXPECT_FALSE(fs::exists(abandoned));
}

}  // namespace
}  // namespace softnic::test
