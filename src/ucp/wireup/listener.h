#pragma once

#include <deque>
#include <functional>

#include "common/acceptor.h"
#include "ucp/wireup/greeting.h"

namespace ucxft::wireup {

// A client that waits for its answer. Any worker may accept it.
struct ConnectionRequest {
  FileDescriptor socket;
  Greeting greeting;
  Address client;

  // Throws Error, having rejected the client.
  Endpoint& accept(Worker& worker);
  void reject() const;
};

class Listener {
 public:
  using OnRequest = std::function<void(std::unique_ptr<ConnectionRequest>)>;

  // Throws Error.
  Listener(Worker& worker, const ucs_sock_addr_t& address, OnRequest on_request);
  ~Listener();

  [[nodiscard]] Worker& worker() const { return worker_; }
  [[nodiscard]] sockaddr_storage address() const { return socket_name(acceptor_.socket()); }
  [[nodiscard]] bool has_requests() const { return !requests_.empty(); }

  // Runs the user's handler, which may destroy this listener.
  void report_one();

  Time tick(Time now) { return acceptor_.tick(now); }

 private:
  void on_greeting(Bytes bytes, FileDescriptor socket);

  Worker& worker_;
  OnRequest on_request_;
  std::deque<std::unique_ptr<ConnectionRequest>> requests_;
  Acceptor acceptor_;
};

}  // namespace ucxft::wireup
