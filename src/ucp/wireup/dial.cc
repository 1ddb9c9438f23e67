#include "ucp/wireup/dial.h"

#include "common/error.h"
#include "common/log.h"
#include "common/random.h"
#include "ucp/worker.h"
#include "ucp_ft/timers.h"

namespace ucxft::wireup {

Dial::Dial(Worker& worker, const ucs_sock_addr_t& server, const ucs_sock_addr_t* local,
           std::optional<uint64_t> client_id)
    : worker_(worker),
      id_(random_u64() | kAgreedBit),
      stand_in_(worker),
      socket_(open_socket(server)),
      next_log_(started_ + ft::kFirstOutageLog),
      greeting_(worker.address()) {
  greeting_.client_endpoint = id_;
  greeting_.client_id = client_id.value_or(0);
  greeting_.has_client_id = client_id ? 1 : 0;
  if (local != nullptr) {
    bind_socket(socket_, *local);
  }
  if (connect(socket_.get(), server.addr, server.addrlen) != 0 && errno != EINPROGRESS) {
    throw Error(UCS_ERR_UNREACHABLE, "cannot connect to the server: " + errno_text());
  }
  auto sockets = std::make_unique<SocketAddresses>(SocketAddresses{socket_name(socket_), {}});
  std::memcpy(&sockets->remote, server.addr,
              std::min<size_t>(server.addrlen, sizeof(sockets->remote)));
  worker.poller().add(socket_.get(), *this, EPOLLOUT);
  worker.endpoints().open(stand_in_, id_).sockets = std::move(sockets);
}

Dial::~Dial() { hang_up(); }

Endpoint* Dial::endpoint() const { return worker_.endpoints().find(stand_in_, id_); }

void Dial::hang_up() {
  if (socket_) {
    worker_.poller().remove(socket_.get(), *this);
    socket_ = {};
  }
}

unsigned Dial::on_ready(uint32_t /*events*/) {
  // The accept may have come over a lane, earlier in the same poll.
  if (!socket_) {
    return 0;
  }
  if (greeted_) {
    read_answer();
  } else if (greeting_.send(socket_)) {
    greeted_ = true;
    worker_.poller().modify(socket_.get(), *this, EPOLLIN);
  } else {
    fail(errno == ECONNREFUSED ? UCS_ERR_NOT_CONNECTED : UCS_ERR_UNREACHABLE, errno_text());
  }
  return 1;
}

void Dial::read_answer() {
  const ssize_t size = recv(socket_.get(), reinterpret_cast<char*>(&greeting_) + answer_size_,
                            sizeof(greeting_) - answer_size_, 0);
  if (size <= 0) {
    if (size == 0 || !would_block(errno)) {
      fail(UCS_ERR_CONNECTION_RESET, "it hung up without an answer. Is it on stock UCX?");
    }
    return;
  }
  answer_size_ += size;
  if (answer_size_ < sizeof(greeting_)) {
    return;
  }
  if (greeting_.rejected != 0) {
    fail(UCS_ERR_REJECTED, "it rejected us");
    return;
  }
  try {
    on_accepted(worker_.peer_at(Address::unpack(Bytes(greeting_.address))));
  } catch (const Error& error) {
    fail(error.status(), error.what());
  }
}

void Dial::on_accepted(Peer& server) {
  if (!socket_) {
    return;
  }
  hang_up();
  if (Endpoint* client = endpoint()) {
    worker_.endpoints().move(*client, server);
  }
  server.take_over(stand_in_);
  // Even a client that sends nothing must say goodbye, and notice the server's end.
  server.connect();
}

void Dial::fail(ucs_status_t status, const std::string& cause) {
  // Clients that wait for their server to start try again and again.
  const bool expected = status == UCS_ERR_NOT_CONNECTED || status == UCS_ERR_REJECTED;
  ucs_log(expected ? UCS_LOG_LEVEL_DIAG : UCS_LOG_LEVEL_ERROR,
          "ucxft: no connection to the server: %s", cause.c_str());
  hang_up();
  stand_in_.on_gone(status);
}

Time Dial::tick(Time now) {
  const Time deadline = started_ + worker_.context().settings.failover_timeout;
  if (socket_ && now >= deadline) {
    fail(UCS_ERR_ENDPOINT_TIMEOUT, "no answer within UCX_FAILOVER_TIMEOUT");
  }
  if (socket_ && now >= next_log_) {
    next_log_ = now + ft::kOutageLogPeriod;
    UCXFT_EVENT(worker_.log_level(UCS_LOG_LEVEL_WARN),
                "waiting: host=%s peer=server for=%.0fs lanes=\"none (%s)\" work=\"%s\"",
                worker_.host_name().c_str(), to_milliseconds(now - started_) / 1000,
                greeted_ ? "the server has not accepted us yet" : "no answer",
                stand_in_.describe_work().c_str());
  }
  return socket_ ? std::min(deadline, next_log_) : kNever;
}

bool Dial::spent() {
  return !socket_ && stand_in_.endpoints().empty() && !stand_in_.Link<ForOwner>::linked();
}

}  // namespace ucxft::wireup
