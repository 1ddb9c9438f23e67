#include "ucxft/serial.h"

#include <gtest/gtest.h>

namespace ucxft {
namespace {

template <typename Number>
class SerialTest : public testing::Test {};

using Widths = testing::Types<Serial<16, void>, Serial<24, void>, Serial<32, void>>;
TYPED_TEST_SUITE(SerialTest, Widths);

TYPED_TEST(SerialTest, CountsAcrossTheWrap) {
  const TypeParam last(UINT32_MAX);
  TypeParam number = last;
  EXPECT_EQ((++number).value(), 0);
  EXPECT_EQ((number += 4).value(), 4);
  EXPECT_EQ(number.since(last), 5);
  EXPECT_EQ(last.since(number), last.value() - 4);
}

TYPED_TEST(SerialTest, OrdersValuesLessThanHalfTheRangeApart) {
  constexpr uint32_t kHalf = TypeParam::kHalfRange;
  for (const TypeParam start : {TypeParam(0), TypeParam(kHalf), TypeParam(UINT32_MAX)}) {
    for (const uint32_t steps : {0U, 1U, kHalf - 1, kHalf}) {
      EXPECT_EQ((start + steps).after(start), steps != 0 && steps != kHalf) << steps;
      EXPECT_FALSE(start.after(start + steps)) << steps;
    }
  }
}

}  // namespace
}  // namespace ucxft
