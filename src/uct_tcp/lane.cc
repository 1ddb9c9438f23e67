// The connection's life. lane_send.cc and lane_receive.cc move the data.

#include "uct_tcp/lane.h"

#include <netinet/tcp.h>

#include "common/error.h"
#include "common/random.h"

namespace ucxft::tcp {
namespace {

// Each chunk of bulk data costs an acknowledgement, and ends with a whole packet.
constexpr ChannelTraits kTraits{.eager_limit = size_t{256} << 10,
                                .max_bulk = 32 * kGatherUnit - kBulkRecord,
                                .max_get = 0,
                                .confirms_bulk = true,
                                .lends = true,
                                .lone_frames = 1};

// The kernel would queue megabytes for a slow rail, while a faster one had nothing left to send.
constexpr int kMostUnsentIfStriped = 128 << 10;

struct Token {
  uint64_t received;
  uint64_t bulk_placed;
};

template <typename Opaque, WireType Value>
Opaque wrap(const Value& value) {
  Opaque opaque{};
  copy_bytes(opaque.data(), bytes_of(value));
  return opaque;
}

template <WireType Value>
Value unwrap(Bytes opaque) {
  Value value{};
  std::memcpy(&value, opaque.data(), sizeof(value));
  return value;
}

}  // namespace

Lane::Lane(LaneGroup& group, const LaneSpec& spec, LaneOwner& owner)
    : ucxft::Lane(kTraits), group_(group), owner_(owner), spec_(spec) {
  if (spec.leader) {
    cookie_ = random_u64();
    group_.awaiting_connection[cookie_] = this;
  }
}

Lane::~Lane() { close_socket(); }

LaneAddress Lane::address() const { return wrap<LaneAddress>(cookie_); }

void Lane::connect(const LaneAddress& remote) {
  if (spec_.leader) {
    return;
  }
  cookie_ = unwrap<uint64_t>(remote);
  const SocketAddress rail = SocketAddress::from(spec_.remote_rail);
  Sockaddr listener(rail.ip, rail.listener_port);
  try {
    FileDescriptor socket = open_socket(group_.interface, SOCK_STREAM);
    if (::connect(socket.get(), listener.get(), listener.size()) != 0 && errno != EINPROGRESS) {
      throw_errno("connect");
    }
    attach(std::move(socket), EPOLLOUT);
  } catch (const Error& error) {
    break_with(error.what());
  }
}

void Lane::adopt(const Hello& hello, FileDescriptor socket) {
  if (hello.secret != spec_.local_secret) {
    return;
  }
  group_.awaiting_connection.erase(cookie_);
  try {
    attach(std::move(socket), EPOLLIN);
    say_hello();
  } catch (const Error& error) {
    break_with(error.what());
  }
  if (state_ == State::kConnecting) {
    enter(State::kConnected);
  }
}

void Lane::attach(FileDescriptor socket, uint32_t events) {
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  if (spec_.striped) {
    set_option(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, kMostUnsentIfStriped);
  }
  // Closing discards what the kernel still holds: the replay ring owns it, not this socket.
  set_option(socket, SOL_SOCKET, SO_LINGER, linger{1, 0});
  group_.poller.add(socket.get(), *this, events);
  socket_ = std::move(socket);
}

void Lane::say_hello() {
  said_hello_ = true;
  const Hello hello{cookie_, spec_.remote_secret};
  if (::send(socket_.get(), &hello, sizeof(hello), MSG_NOSIGNAL) != sizeof(hello)) {
    break_with("connect: " + errno_text());
  }
}

void Lane::read_hello() {
  iovec rest{reinterpret_cast<char*>(&hello_) + hello_size_, sizeof(hello_) - hello_size_};
  hello_size_ += read_into({&rest, 1});
  if (hello_size_ < sizeof(hello_)) {
    return;
  }
  if (hello_ == Hello{cookie_, spec_.local_secret}) {
    enter(State::kConnected);
  } else {
    break_with("the listener did not prove the secret");
  }
}

unsigned Lane::on_ready(uint32_t events) {
  if (state_ == State::kConnected) [[likely]] {
    if ((events & EPOLLOUT) != 0) {
      write();
    }
    return receive();
  }
  if (state_ == State::kConnecting) {
    if (said_hello_) {
      read_hello();
    } else {
      group_.poller.modify(socket_.get(), *this, EPOLLIN);
      say_hello();
    }
  }
  return 0;
}

void Lane::enter(State state) {
  state_ = state;
  owner_.on_lane_event();
}

// The socket stays open until the invalidation: a send may break the lane inside its own poll.
void Lane::break_with(const std::string& cause) {
  if (state_ == State::kConnecting || state_ == State::kConnected) {
    cause_ = cause;
    enter(State::kBroken);
  }
}

void Lane::close_socket() {
  if (spec_.leader) {
    group_.awaiting_connection.erase(cookie_);
  }
  if (socket_) {
    group_.poller.remove(socket_.get(), *this);
    socket_ = {};
  }
}

// What the kernel or partial_ holds is not counted, and so is replayed. Half-placed bulk data
// resumes instead: it may be a put, which must not be written twice.
void Lane::invalidate() {
  close_socket();
  state_ = State::kInvalidated;
  if (const auto bulk = std::exchange(bulk_, std::nullopt); bulk && bulk_placed_ > 0) {
    owner_.on_bulk_placed({bulk->transfer, bulk->offset, bulk_placed_});
  }
}

LaneProgress Lane::progress() const {
  return {.busy = ring_.busy(),
          .sent = frames_end_,
          .received = received_,
          .acknowledged = ring_.head(),
          .arrived = arrived_};
}

RxToken Lane::rx_token() const { return wrap<RxToken>(Token{received_, bulk_placed_}); }

ucs_status_t Lane::purge(const RxToken& token, const PurgeCallback& report) {
  const auto peer = unwrap<Token>(token);
  return ring_.purge(peer.received, report, peer.bulk_placed);
}

}  // namespace ucxft::tcp
