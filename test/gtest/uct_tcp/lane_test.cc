// The TCP lane on loopback. The test plays the far end with a plain socket, byte by byte.

#include <gtest/gtest.h>
#include <linux/tcp.h>
#include <sys/mman.h>

#include <list>

#include "common/replay_ring.h"
#include "gtest/common/captured_log.h"
#include "gtest/common/eventually.h"
#include "gtest/common/operations.h"
#include "gtest/common/pattern.h"
#include "uct_tcp/device.h"
#include "uct_tcp/hello.h"
#include "uct_tcp/socket.h"

namespace ucxft::test {
namespace {

using Kind = RecordHeader::Kind;
using State = Lane::State;
using Items = std::vector<std::string>;

constexpr uint64_t kLeadersSecret = 11;
constexpr uint64_t kFollowersSecret = 22;

std::string record(Kind kind, const std::string& body = {}, uint32_t acknowledged = 0) {
  return text(bytes_of(RecordHeader{kind, static_cast<uint16_t>(body.size()), acknowledged})) +
         body;
}

std::string bulk_record(uint64_t length) {
  return record(Kind::kBulk, text(bytes_of(BulkHeader{1, 0, length})));
}

// One end of a lane, and what it has delivered.
struct End final : LaneOwner {
  void on_frame(Bytes frame) override { delivered.push_back(text(frame)); }
  std::byte* bulk_target(const BulkHeader& header) override {
    return target != nullptr ? target + header.offset : nullptr;
  }
  void on_bulk_placed(const BulkHeader& header) override {
    delivered.push_back(target != nullptr ? text({bulk_target(header), header.length})
                                          : "discarded");
  }
  void on_lane_event() override {}

  [[nodiscard]] bool send(const std::string& frame, bool more = false) const {
    return lane->send(bytes(frame), {}, more);
  }
  [[nodiscard]] bool send(Bulk& bulk) const {
    return lane->send_bulk(bulk.header(), bytes(bulk.data).data(), nullptr, bulk);
  }

  [[nodiscard]] std::string hello(uint64_t secret = kLeadersSecret) const {
    return text(Bytes(lane->address()).first(sizeof(tcp::Hello::cookie))) + text(bytes_of(secret));
  }

  std::vector<std::byte> memory = std::vector<std::byte>(size_t{2} << 20);
  std::byte* target = memory.data();
  Items delivered;
  std::unique_ptr<Lane> lane;
};

class PlainSocket {
 public:
  explicit PlainSocket(const Rail& rail) {
    const auto address = tcp::SocketAddress::from(rail.address());
    Sockaddr listener(address.ip, address.listener_port);
    socket_ = FileDescriptor(socket(listener.family(), SOCK_STREAM, 0));
    set_option(socket_, IPPROTO_TCP, TCP_NODELAY, 1);
    EXPECT_EQ(connect(socket_.get(), listener.get(), listener.size()), 0);
  }

  void write(const std::string& data) const {
    EXPECT_EQ(send(socket_.get(), data.data(), data.size(), MSG_NOSIGNAL), data.size());
  }

  // Adds what has arrived to `input`. False once the connection has ended.
  bool read() {
    std::array<char, 65536> buffer;
    const ssize_t size = recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    input.append(buffer.data(), std::max<ssize_t>(size, 0));
    return size > 0 || (size < 0 && errno == EAGAIN);
  }

  // Waits for it, without driving the lane.
  std::string take(size_t size) {
    EXPECT_TRUE(eventually([&] { return input.size() >= size || !read(); }));
    std::string taken = input.substr(0, size);
    input.erase(0, size);
    return taken;
  }

  [[nodiscard]] tcp_info info() const {
    tcp_info state{};
    socklen_t size = sizeof(state);
    EXPECT_EQ(getsockopt(socket_.get(), IPPROTO_TCP, TCP_INFO, &state, &size), 0);
    return state;
  }

  std::string input;

 private:
  FileDescriptor socket_;
};

class TcpLane : public testing::Test, private RailOwner {
 protected:
  End& make_end(bool leader, uint64_t secret = kLeadersSecret, uint64_t remote = kFollowersSecret) {
    End& end = ends.emplace_back();
    end.lane = rail->create_lane({.remote_rail = rail->address(),
                                  .leader = leader,
                                  .local_secret = secret,
                                  .remote_secret = remote},
                                 end);
    return end;
  }

  End& follow(const End& leader, uint64_t secret = kFollowersSecret,
              uint64_t remote = kLeadersSecret) {
    End& follower = make_end(false, secret, remote);
    follower.lane->connect(leader.lane->address());
    return follower;
  }

  [[nodiscard]] bool drive_until(const std::function<bool()>& holds, Duration time_ahead = {}) {
    return eventually([&] {
      rail->poll();
      poller.poll_all();
      rail->tick(Clock::now() + time_ahead);
      return holds();
    });
  }

  [[nodiscard]] bool comes_to(const End& end, State state) {
    return drive_until([&] { return end.lane->state() == state; });
  }

  struct Played {
    End& end;
    PlainSocket far;
  };

  Played connect_plain() {
    Played played{make_end(true), PlainSocket(*rail)};
    played.far.write(played.end.hello());
    EXPECT_TRUE(comes_to(played.end, State::kConnected));
    EXPECT_EQ(played.far.take(sizeof(tcp::Hello)), played.end.hello(kFollowersSecret));
    return played;
  }

  void feed(Played& played, const std::string& stream) {
    const uint64_t total = played.end.lane->progress().arrived + stream.size();
    played.far.write(stream);
    EXPECT_TRUE(drive_until([&] { return played.end.lane->progress().arrived == total; }));
  }

  Bulk& make_bulk(std::string data) { return bulks.emplace_back(std::move(data)); }

  CapturedLog log;
  Poller poller;
  std::unique_ptr<Device> device =
      std::move(tcp::open_devices([](const std::string& name) { return name == "lo"; }).at(0));
  std::unique_ptr<Rail> rail = device->open_rail(*this, poller);
  std::list<Bulk> bulks;
  std::list<End> ends;

 private:
  Bytes on_control(Rail& /*rail*/, Bytes /*message*/) override { return {}; }
  void on_refused(Bytes /*message*/) override {}
  void on_rail_event(Rail& /*rail*/) override {}
};

TEST_F(TcpLane, CarriesFramesAndBulkDataThroughFullQueuesAndGoesIdle) {
  End& leader = make_end(true);
  EXPECT_FALSE(leader.send("too early"));
  End& follower = follow(leader);
  ASSERT_TRUE(comes_to(follower, State::kConnected));
  for (const auto& [from, to] : {std::tie(leader, follower), std::tie(follower, leader)}) {
    Items posted;
    size_t refusals = 0;
    for (size_t i = 0; i < 2000; ++i) {
      const bool is_bulk = i % 500 == 499;
      posted.push_back(pattern(is_bulk ? from.lane->traits().max_bulk : 1 + i * i % kMaxFrame, i));
      Bulk* bulk = is_bulk ? &make_bulk(posted.back()) : nullptr;
      const auto post = [&end = from, bulk, &frame = posted.back()] {
        return bulk != nullptr ? end.send(*bulk) : end.send(frame);
      };
      if (!post()) {
        ++refusals;
        ASSERT_TRUE(drive_until(post));
      }
    }
    ASSERT_TRUE(drive_until([&lane = *from.lane] { return !lane.progress().busy; }));
    EXPECT_GT(refusals, 0);
    EXPECT_TRUE(to.delivered == posted);
    EXPECT_EQ(bulks.back().statuses, Statuses{UCS_OK});
  }
}

TEST_F(TcpLane, ALoneFrameLeavesAtOnceAndTheRestOfABurstInOneWrite) {
  auto [end, far] = connect_plain();
  for (int round = 0; round < 2; ++round) {
    ASSERT_TRUE(end.send("lone"));
    ASSERT_EQ(far.take(record(Kind::kFrame, "lone").size()), record(Kind::kFrame, "lone"));

    const uint32_t packets = far.info().tcpi_data_segs_in;
    std::string burst;
    for (int i = 0; i < 100; ++i) {
      ASSERT_TRUE(end.send(std::to_string(i)));
      burst += record(Kind::kFrame, std::to_string(i));
    }
    ASSERT_TRUE(far.read());
    EXPECT_EQ(far.input, "");
    round == 0 ? static_cast<void>(rail->poll()) : static_cast<void>(rail->arm());
    EXPECT_EQ(far.take(burst.size()), burst);
    // The kernel repeats a packet whose acknowledgement is late.
    EXPECT_LE(far.info().tcpi_data_segs_in - packets, 3);
  }
}

TEST_F(TcpLane, OnePollReadsManyFrames) {
  auto [end, far] = connect_plain();
  std::string stream;
  for (int i = 0; i < 1000; ++i) {
    stream += record(Kind::kFrame, "frame");
  }
  far.write(stream);
  ASSERT_TRUE(drive_until([&delivered = end.delivered] { return !delivered.empty(); }));
  EXPECT_EQ(end.delivered, Items(1000, "frame"));
}

// A copy by the lane would crash here, where the kernel only returns an error.
TEST_F(TcpLane, TheKernelItselfPlacesBulkData) {
  constexpr size_t kSize = 4096;
  Played played = connect_plain();
  void* read_only = mmap(nullptr, kSize, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  played.end.target = static_cast<std::byte*>(read_only);
  feed(played, bulk_record(kSize));
  played.far.write(pattern(kSize));
  EXPECT_TRUE(comes_to(played.end, State::kBroken));
  EXPECT_EQ(played.end.lane->cause(), std::generic_category().message(EFAULT));
  munmap(read_only, kSize);
}

TEST_F(TcpLane, BulkDataThatNobodyWantsIsSkipped) {
  Played played = connect_plain();
  played.end.target = nullptr;
  feed(played, bulk_record(5000) + pattern(100));
  feed(played, pattern(4900) + record(Kind::kFrame, "next"));
  EXPECT_EQ(played.end.delivered, (Items{"discarded", "next"}));
}

class CutLane : public TcpLane {
 protected:
  const Items kPosted{"one", "the first bulk data", "two", "three", "more bulk", "and more",
                      "four"};
  const std::vector<bool> kIsBulk{false, true, false, false, true, true, false};

  // Returns the stream that it should write.
  std::string post_all(const End& end) {
    std::string stream;
    for (size_t i = 0; i < kPosted.size(); ++i) {
      EXPECT_TRUE(kIsBulk[i] ? end.send(make_bulk(kPosted[i])) : end.send(kPosted[i]));
      stream += kIsBulk[i] ? bulk_record(kPosted[i].size()) + kPosted[i]
                           : record(Kind::kFrame, kPosted[i]);
      stream_ends.push_back(stream.size());
    }
    rail->poll();
    return stream;
  }

  // What lies before and after the cut. Bulk data is split by it, and a frame is not.
  [[nodiscard]] std::pair<Items, Items> split_at(size_t cut) const {
    std::pair<Items, Items> parts;
    for (size_t i = 0; i < kPosted.size(); ++i) {
      const std::string& item = kPosted[i];
      const size_t missing = std::min(item.size(), stream_ends[i] - std::min(stream_ends[i], cut));
      const size_t before = kIsBulk[i] || missing == 0 ? item.size() - missing : 0;
      if (before > 0) {
        parts.first.push_back(item.substr(0, before));
      }
      if (before < item.size()) {
        parts.second.push_back(item.substr(before));
      }
    }
    return parts;
  }

  std::vector<size_t> stream_ends;
};

TEST_F(CutLane, AtEveryByteThePurgeGivesExactlyTheRest) {
  for (size_t cut = 0; cut == 0 || cut <= stream_ends.back(); ++cut) {
    SCOPED_TRACE(cut);
    ends.clear();
    bulks.clear();
    stream_ends.clear();
    Played sender = connect_plain();
    Played receiver = connect_plain();
    const std::string stream = post_all(sender.end);
    ASSERT_EQ(sender.far.take(stream.size()), stream);
    feed(receiver, stream.substr(0, cut / 2));
    feed(receiver, stream.substr(cut / 2, cut - cut / 2));
    // What the kernel holds at the invalidation does not count.
    receiver.far.write(stream.substr(cut));
    receiver.end.lane->invalidate();
    sender.end.lane->invalidate();
    poller.poll_all();

    Purged purged;
    ASSERT_EQ(sender.end.lane->purge(receiver.end.lane->rx_token(), purged.callback()), UCS_OK);
    ASSERT_EQ(std::pair(receiver.end.delivered, purged.items), split_at(cut));
    for (const Bulk& bulk : bulks) {
      const bool whole = std::ranges::count(receiver.end.delivered, bulk.data) > 0;
      ASSERT_EQ(bulk.statuses, whole ? Statuses{UCS_OK} : Statuses{});
    }
  }
}

TEST_F(TcpLane, AConnectionThatEndsBreaksTheLaneWhichHoldsItsFrames) {
  End& end = [&]() -> End& { return connect_plain().end; }();
  ASSERT_TRUE(end.send("held"));
  ASSERT_TRUE(comes_to(end, State::kBroken));
  EXPECT_FALSE(end.send("refused"));
  end.lane->invalidate();
  Purged purged;
  EXPECT_EQ(end.lane->purge({}, purged.callback()), UCS_OK);
  EXPECT_EQ(purged.items, Items{"held"});
}

TEST_F(TcpLane, ALeaderIgnoresAFollowerWithTheWrongSecretAndTakesTheRightOne) {
  End& leader = make_end(true);
  EXPECT_TRUE(comes_to(follow(leader, kFollowersSecret, kLeadersSecret + 1), State::kBroken));
  EXPECT_EQ(leader.lane->state(), State::kConnecting);
  EXPECT_TRUE(comes_to(follow(leader), State::kConnected));
}

TEST_F(TcpLane, AFollowerRefusesALeaderWithTheWrongSecret) {
  End& leader = make_end(true, kLeadersSecret, kFollowersSecret + 1);
  End& follower = follow(leader);
  ASSERT_TRUE(drive_until([&] { return leader.send("unproven"); }));
  ASSERT_TRUE(comes_to(follower, State::kBroken));
  EXPECT_NE(follower.lane->cause().find("secret"), std::string::npos);
  EXPECT_TRUE(follower.delivered.empty());
}

TEST_F(TcpLane, StrayBytesAndARepeatedHelloAreDroppedUnread) {
  Played played = connect_plain();
  for (const std::string& greeting : {std::string("GET / HTTP/1.1\r\n"), played.end.hello()}) {
    PlainSocket stranger(*rail);
    stranger.write(greeting + record(Kind::kFrame, "stray"));
    EXPECT_TRUE(drive_until([&] { return !stranger.read(); }));
    EXPECT_EQ(stranger.input, "");
  }
  feed(played, record(Kind::kFrame, "real"));
  EXPECT_EQ(played.end.delivered, Items{"real"});
}

TEST_F(TcpLane, IdleConnectionsKeepNoLaneOutAndAreDroppedInTime) {
  std::list<PlainSocket> idle;
  for (size_t i = 0; i < 300; ++i) {
    idle.emplace_back(*rail).write(pattern(i % sizeof(tcp::Hello)));
    poller.poll_all();
  }
  Played played = connect_plain();
  EXPECT_TRUE(drive_until(
      [&] {
        idle.remove_if([](PlainSocket& socket) { return !socket.read(); });
        return idle.empty();
      },
      std::chrono::minutes(1)));
  EXPECT_EQ(played.end.lane->state(), State::kConnected);
}

TEST_F(TcpLane, AMalformedRecordBreaksItsLaneAfterWhatCameBefore) {
  Played bystander = connect_plain();
  const std::string bulk_header = text(bytes_of(BulkHeader{1, 0, 1}));
  const Items malformed{record(Kind{0}),
                        record(Kind{77}, "body"),
                        record(Kind::kFrame),
                        record(Kind::kFrame, pattern(kMaxFrame + 1)),
                        record(Kind::kFrame, "acknowledges too much", 1000),
                        record(Kind::kAck, "body"),
                        record(Kind::kBulk, bulk_header.substr(1)),
                        record(Kind::kBulk, bulk_header + "x"),
                        bulk_record(0),
                        bulk_record(bystander.end.lane->traits().max_bulk + 1)};
  for (const std::string& bad : malformed) {
    auto [end, far] = connect_plain();
    far.write(record(Kind::kFrame, "before") + bad + record(Kind::kFrame, "after"));
    ASSERT_TRUE(comes_to(end, State::kBroken));
    EXPECT_EQ(log.take("malformed record").size(), 1);
    EXPECT_EQ(end.delivered, Items{"before"});
  }
  feed(bystander, record(Kind::kFrame, "spared"));
  EXPECT_EQ(bystander.end.delivered, Items{"spared"});
}

TEST_F(TcpLane, AnAcknowledgementInsideARecordEndsInAnErrorAndNoGuess) {
  Played played = connect_plain();
  ASSERT_TRUE(played.end.send(std::string(100, 0)));
  feed(played, record(Kind::kAck, {}, 20));
  played.end.lane->invalidate();
  Purged purged;
  RxToken token{};
  token[0] = std::byte{20};
  EXPECT_EQ(played.end.lane->purge(token, purged.callback()), UCS_ERR_OUT_OF_RANGE);
  EXPECT_TRUE(log.took("bad token") && purged.items.empty());
}

}  // namespace
}  // namespace ucxft::test
