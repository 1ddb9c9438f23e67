#include "common/witness.h"

#include "common/error.h"
#include "common/icmp.h"
#include "common/socket_option.h"

namespace ucxft {
namespace {

constexpr size_t kMostKnocks = 32;  // at a time, each with a descriptor

// Its finding is in before an outage is first logged.
constexpr Duration kKnockTimeout = std::chrono::milliseconds(800);

enum class Answer : uint8_t { kNone, kHere = 0xa5, kSomebodyElse = 0x5a };

FileDescriptor stream_socket(int family) {
  return FileDescriptor(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

// On every address and interface, so that no change of cabling or address makes it look closed.
FileDescriptor open_port(PortRange ports) {
  for (const IpAddress& any : {IpAddress{}, kAnyIpv4}) {
    FileDescriptor socket = stream_socket(Sockaddr(any, 0).family());
    if (socket && (is_ipv4(any) || set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0)) &&
        ports.bind(socket, any)) {
      return socket;
    }
  }
  throw_errno("cannot open a socket");
}

}  // namespace

class Witness::Knock final : private Poller::Handler {
 public:
  Knock(Witness& witness, Waiting waiting, Time now)
      : witness_(witness), message_(std::move(waiting.message)), deadline_(now + kKnockTimeout) {
    try {
      dial(waiting.call);
    } catch (const Error&) {
      finish(socket_ ? Finding::kSilence : Finding::kNotAsked);
    }
  }
  ~Knock() { hang_up(); }

  [[nodiscard]] bool finished() const { return !socket_; }
  [[nodiscard]] Time deadline() const { return deadline_; }

  void give_up() { finish(connected_ ? Finding::kUnanswered : Finding::kSilence); }

 private:
  void dial(const Call& call) {
    Sockaddr from(call.from, 0);
    Sockaddr to(call.to, call.port);
    socket_ = stream_socket(to.family());
    if (!socket_) {
      throw_errno("socket");
    }
    set_option(socket_, SOL_SOCKET, SO_LINGER, linger{1, 0});
    set_option(socket_, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    queue_icmp_errors(socket_);
    if ((!call.device.empty() && !bind_to_device(socket_, call.device)) ||
        (call.from != IpAddress{} && bind(socket_.get(), from.get(), from.size()) != 0) ||
        (connect(socket_.get(), to.get(), to.size()) != 0 && errno != EINPROGRESS)) {
      throw_errno("connect");
    }
    witness_.poller_.add(socket_.get(), *this, EPOLLOUT);
  }

  unsigned on_ready(uint32_t events) override {
    if (finished()) {
      return 0;
    }
    if (connected_) {
      read_answer();
    } else if ((events & EPOLLERR) != 0) {
      finish(failure());
    } else {
      connected_ = true;
      send(socket_.get(), message_.data(), message_.size(), MSG_NOSIGNAL);
      witness_.poller_.modify(socket_.get(), *this, EPOLLIN);
    }
    return 0;
  }

  // A reset and an ICMP "port unreachable" are the same error, but only the second is queued.
  [[nodiscard]] Finding failure() const {
    int error = 0;
    socklen_t size = sizeof(error);
    getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error, &size);
    if (const std::optional<IcmpError> icmp = take_icmp_error(socket_, {})) {
      return icmp->rejected ? Finding::kRejected : Finding::kSilence;
    }
    return error == ECONNREFUSED ? Finding::kClosed : Finding::kSilence;
  }

  void read_answer() {
    Answer answer = Answer::kNone;
    if (recv(socket_.get(), &answer, sizeof(answer), 0) >= 0 || !would_block(errno)) {
      finish(answer == Answer::kHere           ? Finding::kAnswered
             : answer == Answer::kSomebodyElse ? Finding::kClosed
                                               : Finding::kSilence);
    }
  }

  void finish(Finding finding) {
    hang_up();
    witness_.owner_.on_finding(message_, finding);
  }

  void hang_up() {
    if (socket_) {
      witness_.poller_.remove(socket_.get(), *this);
      socket_ = {};
    }
  }

  Witness& witness_;
  std::vector<std::byte> message_;
  Time deadline_;
  FileDescriptor socket_;
  bool connected_ = false;
};

Witness::Witness(PortRange ports, RailOwner& owner, Poller& poller)
    : owner_(owner),
      poller_(poller),
      listener_(open_port(ports), kKnockSize, kKnockTimeout, poller,
                std::bind_front(&Witness::answer, this)),
      port_(Sockaddr::of_socket(listener_.socket().get()).port()) {}

Witness::~Witness() = default;

void Witness::answer(Bytes message, const FileDescriptor& socket) {
  const Answer answer = owner_.is_knock_for_us(message) ? Answer::kHere : Answer::kSomebodyElse;
  send(socket.get(), &answer, sizeof(answer), MSG_NOSIGNAL);
}

void Witness::knock(Call call, Bytes message) {
  waiting_.push_back({std::move(call), {message.begin(), message.end()}});
}

Time Witness::tick(Time now) {
  for (Knock& knock : knocks_) {
    if (!knock.finished() && knock.deadline() <= now) {
      knock.give_up();
    }
  }
  knocks_.remove_if([](const Knock& knock) { return knock.finished(); });
  for (; !waiting_.empty() && knocks_.size() < kMostKnocks; waiting_.pop_front()) {
    knocks_.emplace_back(*this, std::move(waiting_.front()), now);
  }
  const bool may_go_on = !waiting_.empty() && std::ranges::any_of(knocks_, &Knock::finished);
  const Time deadline = knocks_.empty() ? kNever : knocks_.front().deadline();
  return std::min(listener_.tick(now), may_go_on ? now : deadline);
}

}  // namespace ucxft
