#include "uct_tcp/listener.h"

#include "common/error.h"

namespace ucxft::tcp {
namespace {

// A peer says hello as soon as it is connected, and tries again if it was dropped.
constexpr Duration kHelloTimeout = std::chrono::seconds(1);
constexpr size_t kMostStrangers = 256;

}  // namespace

class Listener::Stranger final : private Poller::Handler {
 public:
  Stranger(Listener& listener, FileDescriptor socket)
      : listener_(listener), socket_(std::move(socket)) {
    listener_.poller_.add(socket_.get(), *this);
    on_ready(EPOLLIN);
  }
  ~Stranger() { release(); }

  [[nodiscard]] bool finished(Time now) const {
    return !socket_ || now - accepted_ > kHelloTimeout;
  }

 private:
  FileDescriptor release() {
    if (socket_) {
      listener_.poller_.remove(socket_.get(), *this);
    }
    return std::move(socket_);
  }

  unsigned on_ready(uint32_t /*events*/) override {
    const ssize_t size = recv(socket_.get(), reinterpret_cast<char*>(&hello_) + filled_,
                              sizeof(hello_) - filled_, 0);
    if (size > 0) {
      filled_ += size;
      if (filled_ == sizeof(hello_)) {
        listener_.adopt_(hello_, release());
      }
    } else if (size == 0 || !would_block(errno)) {
      release();
    }
    return 0;
  }

  Listener& listener_;
  FileDescriptor socket_;
  Time accepted_ = Clock::now();
  Hello hello_;
  size_t filled_ = 0;
};

Listener::Listener(const Interface& interface, Poller& poller, Adopt adopt)
    : poller_(poller), adopt_(std::move(adopt)), socket_(open_socket(interface, SOCK_STREAM)) {
  if (listen(socket_.get(), SOMAXCONN) != 0) {
    throw_errno("cannot listen on " + interface.name);
  }
  poller_.add(socket_.get(), *this);
}

Listener::~Listener() { poller_.remove(socket_.get(), *this); }

unsigned Listener::on_ready(uint32_t /*events*/) {
  for (size_t i = 0; i < kMostStrangers; ++i) {
    FileDescriptor socket(accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket) {
      // Out of descriptors, the listener would stay ready for ever.
      if (!would_block(errno)) {
        paused_ = true;
        poller_.modify(socket_.get(), *this, 0);
      }
      break;
    }
    strangers_.emplace_back(*this, std::move(socket));
  }
  return 0;
}

bool Listener::tick(Time now) {
  if (std::exchange(paused_, false)) {
    poller_.modify(socket_.get(), *this, EPOLLIN);
  }
  strangers_.remove_if([&](const Stranger& stranger) { return stranger.finished(now); });
  while (strangers_.size() > kMostStrangers) {
    strangers_.pop_front();
  }
  return !strangers_.empty();
}

}  // namespace ucxft::tcp
