// A long get that the peer helps with.

#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "gtest/common/eventually.h"
#include "gtest/uct_shm/side.h"
#include "uct_shm/lane.h"

namespace ucxft::test {
namespace {

class Errand : public testing::Test {
 protected:
  Errand() {
    connect(reader, helper);
    EXPECT_TRUE(move_to_ring(reader, helper));
  }

  // `meanwhile` runs once the reader has read its own half.
  void get(std::function<void()> meanwhile) {
    reader.at_next_event = std::move(meanwhile);
    ASSERT_TRUE(reader.lane->get(writable(target), {}, {address_of(bytes(source))}, done));
    ASSERT_FALSE(reader.at_next_event);
  }

  void read_errand() {
    ring().read([this](shm::MessageKind, Bytes message) { EXPECT_TRUE(take(message, errand)); });
  }

  void take_errand() {
    read_errand();
    EXPECT_TRUE(ring().errand_state().take(errand));
  }

  // A child takes the errand, and stops just before its write.
  void get_with_stopped_helper() {
    get([this] {
      read_errand();
      child = fork();
      if (child == 0) {
        if (ring().errand_state().take(errand) && raise(SIGSTOP) == 0) {
          ring().errand_state().run(errand);
        }
        _exit(0);
      }
      int status = 0;
      ASSERT_TRUE(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    });
  }

  void end_child(int signal) {
    if (child > 0) {
      kill(child, signal);
      waitpid(std::exchange(child, 0), nullptr, 0);
    }
  }
  void TearDown() override { end_child(SIGKILL); }

  bool ends(size_t gets) {
    return eventually([&] {
      reader.run();
      return done.statuses == Statuses(gets, UCS_OK);
    });
  }

  shm::RingReader& ring() { return static_cast<shm::ShmLane&>(*helper.lane).inbound(); }

  // Shows who copied the end: the helper before this, or the reader after it.
  void help_and_change_source() {
    helper.run();
    ++source.back();
  }

  const std::string original = pattern(300'001);
  std::string source = original;
  std::string target = std::string(source.size(), 0);
  shm::Errand errand{};
  pid_t child = 0;
  Done done;
  std::unique_ptr<Device> device = open({"posix", "cma"});
  Side helper{*device};
  Side reader{*device};
};

TEST_F(Errand, APeerThatWaitsWritesTheSecondHalf) {
  helper.waits = true;
  get([this] { help_and_change_source(); });
  reader.run();
  EXPECT_EQ(done.statuses, Statuses{UCS_OK});
  EXPECT_TRUE(target == original);
}

TEST_F(Errand, AKeeperDoesNotHelp) {
  get([this] { help_and_change_source(); });
  EXPECT_TRUE(target == source);
}

TEST_F(Errand, AnExchangeAsksForNoHelp) {
  reader.sends = true;
  get([] {});
  EXPECT_TRUE(target == source && ring().empty());
}

TEST_F(Errand, OneThatWasTakenBackIsNeverRunLater) {
  helper.waits = true;
  get([] {});
  reader.run();
  EXPECT_EQ(done.statuses, Statuses{UCS_OK});
  const std::string first = std::exchange(target, std::string(source.size(), 0));
  source = pattern(source.size(), 1);
  get([this] { helper.run(); });
  EXPECT_TRUE(first == original && target == source);
}

TEST_F(Errand, APeerThatSleepsIsNotAsked) {
  ASSERT_TRUE(helper.rail->arm());
  get([] {});
  EXPECT_TRUE(target == source && ring().empty());
}

TEST_F(Errand, AWithdrawalBeforeTheHelpersEndIsHeardFirst) {
  get([this] { take_errand(); });
  ring().errand_state().run(errand);
  reader.rail->poll();
  ASSERT_TRUE(done.statuses.empty() && helper.send("withdrawal"));
  reader.rail->poll();
  EXPECT_EQ(done.statuses, Statuses{UCS_OK});
  EXPECT_EQ(reader.frames, Frames{"withdrawal"});
}

TEST_F(Errand, TheBufferIsNotGivenBackWhileTheHelperMayWrite) {
  get([this] { take_errand(); });
  std::atomic<bool> has_written = false;
  const std::jthread slow([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    has_written = true;
    ring().errand_state().run(errand);
  });
  reader.lane->invalidate();
  EXPECT_TRUE(has_written);
  reader.run();
  EXPECT_TRUE(done.statuses == Statuses{UCS_OK} && target == original);
}

TEST_F(Errand, AStoppedHelperHoldsUpNothingAndWritesNothingLater) {
  get_with_stopped_helper();
  ASSERT_TRUE(ends(1));
  EXPECT_TRUE(target == original);

  source = pattern(source.size(), 1);
  get([] {});
  ASSERT_TRUE(ends(2));
  EXPECT_TRUE(target == source && ring().empty());

  std::ranges::fill(target, 0);
  end_child(SIGCONT);
  EXPECT_TRUE(target == std::string(target.size(), 0));
  get([] {});
  EXPECT_FALSE(ring().empty());
}

TEST_F(Errand, AHelperWhoseRailIsGoneHoldsUpNothing) {
  get([this] { take_errand(); });
  helper.lane.reset();
  helper.rail.reset();
  reader.lane->invalidate();
  EXPECT_TRUE(ends(1));
}

TEST_F(Errand, AHelperThatDiesHoldsUpNothing) {
  get_with_stopped_helper();
  end_child(SIGKILL);
  reader.lane->invalidate();
  EXPECT_TRUE(ends(1) && target == original);
}

}  // namespace
}  // namespace ucxft::test
