#include "common/acceptor.h"

#include <sys/socket.h>

#include <vector>

#include "common/error.h"
#include "common/log.h"

namespace ucxft {
namespace {

constexpr size_t kMostStrangers = 128;
constexpr Duration kPause = std::chrono::milliseconds(10);

}  // namespace

class Acceptor::Stranger final : private Poller::Handler {
 public:
  Stranger(Acceptor& acceptor, FileDescriptor socket)
      : acceptor_(acceptor), socket_(std::move(socket)), greeting_(acceptor.greeting_size_) {
    acceptor_.poller_.add(socket_.get(), *this);
    ++acceptor_.silent_;
    on_ready(EPOLLIN);
  }
  ~Stranger() { release(); }

  [[nodiscard]] Time deadline() const { return socket_ ? accepted_ + acceptor_.patience_ : Time(); }

  FileDescriptor release() {
    if (socket_) {
      --acceptor_.silent_;
      acceptor_.poller_.remove(socket_.get(), *this);
    }
    return std::move(socket_);
  }

 private:
  unsigned on_ready(uint32_t /*events*/) override {
    const ssize_t size = recv(socket_.get(), &greeting_[filled_], greeting_.size() - filled_, 0);
    if (size > 0) {
      filled_ += size;
      if (filled_ == greeting_.size()) {
        acceptor_.adopt_(greeting_, release());
      }
    } else if (size == 0 || !would_block(errno)) {
      release();
    }
    return 0;
  }

  Acceptor& acceptor_;
  FileDescriptor socket_;
  Time accepted_ = Clock::now();
  std::vector<std::byte> greeting_;
  size_t filled_ = 0;
};

Acceptor::Acceptor(FileDescriptor socket, size_t greeting_size, Duration patience, Poller& poller,
                   Adopt adopt)
    : socket_(std::move(socket)),
      greeting_size_(greeting_size),
      patience_(patience),
      poller_(poller),
      adopt_(std::move(adopt)) {
  if (listen(socket_.get(), SOMAXCONN) != 0) {
    throw_errno("listen");
  }
  poller_.add(socket_.get(), *this);
}

Acceptor::~Acceptor() { poller_.remove(socket_.get(), *this); }

unsigned Acceptor::on_ready(uint32_t /*events*/) {
  for (size_t i = 0; i < kMostStrangers; ++i) {
    FileDescriptor socket(accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (socket) {
      strangers_.emplace_back(*this, std::move(socket));
      if (silent_ > kMostStrangers) {
        drop_oldest();
      }
    } else if (would_block(errno) || errno == ECONNABORTED) {
      break;
    } else if (silent_ > 1) {
      drop_oldest();
    } else {
      pause(errno);
      break;
    }
  }
  return 0;
}

// It is destroyed at the next tick, since the Poller may be about to call it.
void Acceptor::drop_oldest() {
  for (Stranger& stranger : strangers_) {
    if (stranger.release()) {
      return;
    }
  }
}

// Out of descriptors, the socket would stay ready for ever.
void Acceptor::pause(int error) {
  if (!std::exchange(warned_, true)) {
    UCXFT_WARN("cannot accept a connection yet: %s", errno_text(error).c_str());
  }
  resume_at_ = Clock::now() + kPause;
  poller_.modify(socket_.get(), *this, 0);
}

Time Acceptor::tick(Time now) {
  if (now >= resume_at_) {
    resume_at_ = kNever;
    poller_.modify(socket_.get(), *this, EPOLLIN);
  }
  strangers_.remove_if([&](const Stranger& stranger) { return stranger.deadline() <= now; });
  return std::min(resume_at_, strangers_.empty() ? kNever : strangers_.front().deadline());
}

}  // namespace ucxft
