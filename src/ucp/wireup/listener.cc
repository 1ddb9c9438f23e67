#include "ucp/wireup/listener.h"

#include "common/error.h"
#include "common/log.h"
#include "ucp/worker.h"

namespace ucxft::wireup {
namespace {

// A client does not try again, so it gets time for several retransmissions.
constexpr Duration kGreetingTimeout = std::chrono::seconds(30);

FileDescriptor bound_socket(const ucs_sock_addr_t& address) {
  FileDescriptor socket = open_socket(address);
  bind_socket(socket, address);
  return socket;
}

}  // namespace

Endpoint& ConnectionRequest::accept(Worker& worker) {
  try {
    Peer& peer = worker.peer_at(client);
    Endpoint& endpoint = worker.endpoints().open(peer, far_end(greeting.client_endpoint));
    endpoint.sockets = std::make_unique<SocketAddresses>(
        SocketAddresses{socket_name(socket), socket_name(socket, getpeername)});
    // Over the lanes too: the socket's rail may have failed, and our first message must not
    // overtake the answer.
    peer.send(bytes_of(PieceHeader{FrameType::kAccept, greeting.client_endpoint}));
    static_cast<void>(Greeting(worker.address()).send(socket));
    return endpoint;
  } catch (...) {
    reject();
    throw;
  }
}

void ConnectionRequest::reject() const {
  Greeting answer;
  answer.rejected = 1;
  static_cast<void>(answer.send(socket));
}

Listener::Listener(Worker& worker, const ucs_sock_addr_t& address, OnRequest on_request)
    : worker_(worker),
      on_request_(std::move(on_request)),
      acceptor_(bound_socket(address), sizeof(Greeting), kGreetingTimeout, worker.poller(),
                std::bind_front(&Listener::on_greeting, this)) {}

Listener::~Listener() {
  for (const auto& request : requests_) {
    request->reject();
  }
}

void Listener::on_greeting(Bytes bytes, FileDescriptor socket) {
  auto request =
      std::make_unique<ConnectionRequest>(ConnectionRequest{std::move(socket), Greeting(), {}});
  try {
    if (!take(bytes, request->greeting) || (request->greeting.client_endpoint & kAgreedBit) == 0) {
      throw Error(UCS_ERR_INVALID_ADDR, "its greeting is not ucxft's");
    }
    request->client = Address::unpack(Bytes(request->greeting.address));
    requests_.push_back(std::move(request));
  } catch (const Error& error) {
    UCXFT_WARN("a client is turned away: %s", error.what());
    request->reject();
  }
}

void Listener::report_one() {
  auto request = std::move(requests_.front());
  requests_.pop_front();
  OnRequest{on_request_}(std::move(request));
}

}  // namespace ucxft::wireup
