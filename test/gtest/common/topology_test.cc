#include "common/topology.h"

#include <gtest/gtest.h>
#include <unistd.h>

namespace ucxft::test {
namespace {

namespace fs = std::filesystem;

TEST(Topology, TellsCardsAndTheirConnectorsApart) {
  const fs::path sysfs = fs::path(testing::TempDir()) / ("sysfs" + std::to_string(getpid()));
  const auto port = [&](const char* name, const char* function, unsigned index) {
    fs::create_directories(sysfs / function);
    fs::create_directories(sysfs / name);
    fs::create_symlink(sysfs / function, sysfs / name / "device");
    return locate(sysfs / name, index);
  };
  const Placement rdma = port("mlx5_0", "0000:3b:00.0", 0);
  const Placement its_interface = port("eth0", "0000:3b:00.0", 0);
  const Placement same_function = port("eth1", "0000:3b:00.0", 1);
  const Placement same_card = port("eth2", "0000:3b:00.1", 0);
  const Placement other_card = port("eth3", "0000:5e:00.0", 0);
  fs::create_directories(sysfs / "0000:3b:01.2");
  fs::create_symlink(sysfs / "0000:3b:00.0", sysfs / "0000:3b:01.2/physfn");
  const Placement virtual_function = port("eth4", "0000:3b:01.2", 0);
  fs::create_directories(sysfs / "eth0.7/lower_eth0");
  const Placement vlan = locate_interface(sysfs / "eth0.7");
  fs::create_directories(sysfs / "br0/lower_eth0");
  fs::create_directories(sysfs / "br0/lower_guest");
  const Placement bridge = locate_interface(sysfs / "br0");
  fs::remove_all(sysfs);

  EXPECT_EQ(rdma.connector, its_interface.connector);
  EXPECT_EQ(rdma.connector, virtual_function.connector);
  EXPECT_EQ(rdma.connector, vlan.connector);
  EXPECT_EQ(rdma.connector, bridge.connector);
  EXPECT_NE(rdma.connector, same_function.connector);
  EXPECT_NE(rdma.connector, same_card.connector);
  EXPECT_EQ(rdma.failure_domain, same_card.failure_domain);
  EXPECT_NE(rdma.failure_domain, other_card.failure_domain);
}

}  // namespace
}  // namespace ucxft::test
