#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "common/list.h"
#include "common/rail.h"
#include "common/replay_ring.h"
#include "uct_tcp/hello.h"
#include "uct_tcp/lender.h"
#include "uct_tcp/load.h"
#include "uct_tcp/packet.h"
#include "uct_tcp/socket.h"

namespace ucxft::tcp {

class Lane;
struct Bursting;
struct Ticking;

inline constexpr size_t kBulkRecord = sizeof(RecordHeader) + sizeof(BulkHeader);

// What the lanes of one rail share.
struct LaneGroup {
  // Large enough to take many frames in one call, small enough to stay in the CPU's cache.
  static constexpr size_t kBatchSize = size_t{128} << 10;

  const Interface& interface;
  Poller& poller;
  Traffic& traffic;
  std::unique_ptr<std::byte[]> batch = std::make_unique_for_overwrite<std::byte[]>(kBatchSize);
  std::unordered_map<uint64_t, Lane*> awaiting_connection;  // by cookie
  List<Lane, Bursting> bursting;                            // they have sent since the last poll
  List<Lane, Ticking> ticking;
  Lender lender;
};

// A TCP connection that carries ReplayRing's records. The follower dials the leader's listener.
class Lane final : public ucxft::Lane,
                   public Link<Bursting>,
                   public Link<Ticking>,
                   private Poller::Handler {
 public:
  Lane(LaneGroup& group, const LaneSpec& spec, LaneOwner& owner);
  ~Lane() override;

  bool send(Bytes header, Bytes payload, bool more) override;
  [[nodiscard]] bool has_room_for(size_t bytes) override {
    return !ring_.busy() || ring_.tail() - ring_.head() + bytes < ReplayRing::kLimit;
  }
  void send_gathered() override;
  bool send_bulk(const BulkHeader& header, const std::byte* data, const Registration* registration,
                 Completion& done) override;
  bool lend_bulk(const BulkHeader& header, const std::byte* data, Completion& done) override;
  [[nodiscard]] bool saturated() const override { return load_.saturated(); }
  [[nodiscard]] double bulk_rate() const override { return load_.rate(); }
  // A socket that frames have filled must not look ready, or the other lanes would get nothing.
  [[nodiscard]] double bulk_seconds() const override {
    return load_.seconds_for(std::max(ring_.bulk_bytes(), ring_.unwritten()));
  }

  [[nodiscard]] LaneAddress address() const override;
  void connect(const LaneAddress& remote) override;
  [[nodiscard]] LaneProgress progress() const override;
  void invalidate() override;
  void abandon() override { invalidate(); }
  [[nodiscard]] RxToken rx_token() const override;
  ucs_status_t purge(const RxToken& token, const PurgeCallback& report) override;

  // The leader's end takes over an accepted connection, if the hello proves our secret.
  void adopt(const Hello& hello, FileDescriptor socket);

  void end_burst();
  Time tick(Time now);
  void expect_no_reply() { owed_ = owed_ == Owed::kSoon ? Owed::kAtNextTick : owed_; }

 private:
  // lane.cc: the connection
  unsigned on_ready(uint32_t events) override;
  void attach(FileDescriptor socket, uint32_t events);
  void say_hello();
  void read_hello();
  void enter(State state);
  void break_with(const std::string& cause);
  void close_socket();

  // lane_send.cc
  void note_posting();
  uint32_t take_acknowledgement();
  void acknowledge_now();
  bool post_bulk(const BulkHeader& header, const std::byte* data, Completion& done, bool lent);
  void write(size_t leave = 0);
  ssize_t write_copy(size_t most_bytes);
  void watch_writable(bool wanted);

  // lane_receive.cc
  unsigned receive();
  ssize_t read_into(std::span<iovec> pieces);
  bool read_batch();
  bool read_bulk();
  void parse(Bytes bytes);
  bool parse_record(Bytes& bytes);
  void place_bulk(Bytes& bytes);
  void advance_bulk(size_t size);

  LaneGroup& group_;
  LaneOwner& owner_;
  const LaneSpec spec_;
  uint64_t cookie_ = 0;
  FileDescriptor socket_;
  bool said_hello_ = false;
  Hello hello_;
  size_t hello_size_ = 0;

  ReplayRing ring_;
  Load load_;
  uint64_t frames_end_ = 0;
  bool blocked_ = false;    // the socket is full, and epoll will say when it is not
  bool in_burst_ = false;   // a message has been written since the last poll
  bool answering_ = false;  // it is handing over what it has read

  std::vector<std::byte> partial_;  // the start of a record whose end has not arrived
  std::optional<BulkHeader> bulk_;  // the record whose data is arriving
  size_t bulk_placed_ = 0;
  bool expects_bulk_ = false;
  uint64_t arrived_ = 0;
  uint64_t received_ = 0;
  uint64_t received_acknowledged_ = 0;
  enum class Owed { kNothing, kSoon, kAtNextTick, kNow } owed_ = Owed::kNothing;
  Time idle_at_ = kNever;  // unless it is used before
};

}  // namespace ucxft::tcp
