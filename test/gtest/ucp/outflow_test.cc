#include "ucp/rndv/outflow.h"

#include <gtest/gtest.h>

#include <vector>

namespace ucxft::test {
namespace {

constexpr size_t kMiB = size_t{1} << 20;

class Outflow : public testing::Test {
 protected:
  bool lends(size_t part, size_t size = kMiB) {
    return outflow.is_worth_lending(Bytes(memory).subspan(part * kMiB, size));
  }

  const std::vector<std::byte> memory{8 * kMiB};
  rndv::Outflow outflow;
};

TEST_F(Outflow, LendsOnlyMemoryThatWasNotSentOfLate) {
  outflow.on_start(memory.size());
  EXPECT_TRUE(lends(0) && lends(1));
  EXPECT_FALSE(lends(0) || lends(1));
  for (size_t part = 2; part < 30; ++part) {
    EXPECT_TRUE(lends(part % 8)) << part;
  }
}

TEST_F(Outflow, LendsNeitherALoneMessageNorAShortOne) {
  outflow.on_start(kMiB);
  EXPECT_FALSE(lends(0));
  outflow.on_start(memory.size());
  EXPECT_FALSE(lends(1, 100'000));
  EXPECT_TRUE(lends(2));
  outflow.on_end(memory.size());
  EXPECT_FALSE(lends(3));
}

}  // namespace
}  // namespace ucxft::test
