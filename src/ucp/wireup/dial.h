#pragma once

#include <optional>

#include "common/poller.h"
#include "ucp/wireup/greeting.h"

namespace ucxft::wireup {

// A client's wait for its server. Meanwhile its endpoint has a stand-in peer, which only queues.
class Dial final : private Poller::Handler {
 public:
  // Throws Error.
  Dial(Worker& worker, const ucs_sock_addr_t& server, const ucs_sock_addr_t* local,
       std::optional<uint64_t> client_id);
  ~Dial();

  [[nodiscard]] EndpointId id() const { return id_; }
  [[nodiscard]] Endpoint* endpoint() const;

  void on_accepted(Peer& server);

  // Returns when it needs another.
  Time tick(Time now);

  // Nothing refers to it any more.
  [[nodiscard]] bool spent();

 private:
  unsigned on_ready(uint32_t events) override;
  void read_answer();
  void fail(ucs_status_t status, const std::string& cause);
  void hang_up();

  Worker& worker_;
  const EndpointId id_;
  Peer stand_in_;
  FileDescriptor socket_;
  Time started_ = Clock::now();
  Time next_log_;
  Greeting greeting_;  // ours, and then the answer
  bool greeted_ = false;
  size_t answer_size_ = 0;
};

}  // namespace ucxft::wireup
