// What providers other than libmlx5 do, played by standing between the lane and the library.

#include <dlfcn.h>

#include "gtest/uct_verbs/two_rails.h"
#include "uct_verbs/queue_pair.h"

namespace {

std::vector<ibv_qp*> queue_pairs;  // every one that plain verbs has made

}  // namespace

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  static auto* const real =
      reinterpret_cast<decltype(&ibv_create_qp)>(dlvsym(RTLD_NEXT, "ibv_create_qp", "IBVERBS_1.1"));
  return queue_pairs.emplace_back(real(pd, qp_init_attr));
}

namespace ucxft::test {
namespace {

using PostSend = decltype(ibv_context_ops::post_send);

class ProviderTest : public testing::Test, public TwoRails {
 protected:
  void SetUp() override {
    open(kVerbsRoce);
    control_there = queue_pairs.end()[-2];  // Its rail then made one more, to try the inline size.
    connect(a, b, false);
    ibv_context_ops& ops = queue_pairs.end()[-2]->context->ops;
    real_post = ops.post_send;
    post = &ops.post_send;
  }

  static inline PostSend real_post = nullptr;
  PostSend* post = nullptr;  // of `a`'s card
  ibv_qp* control_there = nullptr;
  End a;
  End b;
};

TEST_F(ProviderTest, ARefusedInlineSendIsReplayedAndLaterLanesDoWithoutInline) {
  *post = [](ibv_qp* qp, ibv_send_wr* first, ibv_send_wr** refused) {
    for (ibv_send_wr* work = first; work != nullptr; work = work->next) {
      if ((work->send_flags & IBV_SEND_INLINE) != 0 && work->sg_list->length > 32) {
        *refused = work;
        return EINVAL;
      }
      ibv_send_wr alone = *work;
      alone.next = nullptr;
      EXPECT_EQ(real_post(qp, &alone, refused), 0);
    }
    return 0;
  };
  const std::string longer = pattern(33, 1);
  ASSERT_TRUE(a.send("lone") && a.send("unsignalled") && a.send(longer) && a.send("behind"));
  run();
  EXPECT_EQ(a.lane->cause(), "send refused");
  invalidate(a, b);
  EXPECT_EQ(b.frames, (Frames{"lone", "unsignalled"}));
  EXPECT_EQ(purge(a, b), (Report{{Kind::kFrame, longer}, {Kind::kFrame, "behind"}}));

  connect(a, b, false);
  ASSERT_TRUE(a.send(longer));
  run();
  EXPECT_EQ(b.frames.back(), longer);
}

TEST_F(ProviderTest, AFailureThatNamesNoRequestBreaksTheLane) {
  *post = [](ibv_qp* /*qp*/, ibv_send_wr* /*first*/, ibv_send_wr** refused) {
    *refused = nullptr;
    return EIO;
  };
  ASSERT_TRUE(a.send("lost"));
  run();
  EXPECT_EQ(a.last_event_state, State::kBroken);
  a.lane->abandon();
  b.lane->abandon();
  EXPECT_EQ(purge(a, b), (Report{{Kind::kFrame, "lost"}}));
}

TEST_F(ProviderTest, AControlChannelComesBackFromTheErrorState) {
  ASSERT_EQ(control_there->qp_type, IBV_QPT_UD);
  ASSERT_TRUE(verbs::change_state(control_there, IBV_QPS_ERR));
  run();
  here->rail->send_control(there->rail->address(), bytes("there"), false);
  there->rail->send_control(here->rail->address(), bytes("back"), false);
  EXPECT_TRUE(eventually([&] { return there->control.size() == 1 && here->control.size() == 1; }));
}

}  // namespace
}  // namespace ucxft::test
