#pragma once

// What the UCP tests share. They know the library only by its public API.

#include <gtest/gtest.h>
#include <ucp/api/ucp.h>

#include <atomic>
#include <deque>
#include <functional>
#include <list>
#include <string>
#include <vector>

#include "gtest/common/captured_log.h"
#include "gtest/common/eventually.h"
#include "gtest/common/newer_flags.h"
#include "gtest/common/pattern.h"
#include "gtest/ucp/testbed.h"

namespace ucxft::test {

inline constexpr ucp_tag_t kExact = ~ucp_tag_t{0};
inline constexpr ucp_tag_t kAnyTag = 0;

// One size for each protocol, on the transports that have all three.
inline constexpr size_t kOnePiece = 100;
inline constexpr size_t kManyPieces = 20'000;
inline constexpr size_t kRendezvous = 300'000;
inline constexpr std::array kEachProtocol{kOnePiece, kManyPieces, kRendezvous};

struct NodeOptions {
  SettingsText settings;
  ucs_thread_mode_t thread_mode = UCS_THREAD_MODE_SINGLE;
  ucp_worker_params_t worker{};  // its other fields
  ucp_params_t params{.field_mask = UCP_PARAM_FIELD_FEATURES,
                      .features = UCP_FEATURE_TAG | UCP_FEATURE_RMA | UCP_FEATURE_AMO32 |
                                  UCP_FEATURE_AMO64 | UCP_FEATURE_AM | UCP_FEATURE_STREAM};
};

// An endpoint, and what its error handler heard.
struct Link {
  operator ucp_ep_h() const { return ep; }

  ucp_ep_h ep = nullptr;
  std::vector<ucs_status_t> errors;
  std::function<void()> on_error;
};

// A context with one worker: what a process usually has. Failures throw.
class Node {
 public:
  Node(Transport transport, const NodeOptions& options);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  [[nodiscard]] std::string address() const;
  Link& connect(ucp_ep_params_t params);  // adds the error handler
  Link& connect(const std::string& address);
  Link& connect(const Node& peer) { return connect(peer.address()); }
  void destroy_worker();

  ucp_context_h context = nullptr;
  ucp_worker_h worker = nullptr;
  bool away = false;  // progress() leaves it out, so only the keeper drives it

 private:
  std::list<Link> links_;
};

// A node's mapped memory, zeroed, and an endpoint's key to it. Failures throw.
class Window {
 public:
  // Within a host, only memory that the library allocated is reached without messages.
  enum class Memory { kAllocated, kUsers };

  Window(Node& owner, ucp_ep_h ep, size_t size, Memory memory = Memory::kUsers,
         unsigned prot = ~0U);
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window();

  // Another key, which lives as long as the window.
  ucp_rkey_h key_for(ucp_ep_h ep);
  void unmap();

  [[nodiscard]] uint64_t at(size_t offset) const {
    return reinterpret_cast<uintptr_t>(data + offset);
  }
  [[nodiscard]] std::atomic_ref<uint64_t> word(size_t offset = 0) const {
    return std::atomic_ref(*reinterpret_cast<uint64_t*>(data + offset));
  }
  // It compares a copy: memcmp reads a differing byte twice, and says "equal" if it has changed.
  [[nodiscard]] bool holds(size_t offset, const std::string& bytes) const {
    return std::string(data + offset, bytes.size()) == bytes;
  }

  char* data = nullptr;
  ucp_mem_h memh = nullptr;
  ucp_rkey_h key = nullptr;

 private:
  Node& owner_;
  std::vector<char> users_;
  std::vector<ucp_rkey_h> keys_;
};

inline constexpr std::array kEachMemory{Window::Memory::kAllocated, Window::Memory::kUsers};
inline constexpr ucp_request_param_t kPlain{};

// One _nbx call and its outcome. Its callback frees the request.
struct Call {
  // Adds the callback to `param`.
  ucp_request_param_t as_send(ucp_request_param_t param = {});
  ucp_request_param_t as_tag_receive(ucp_request_param_t param = {});

  // Takes what the call returned.
  Call& started(ucs_status_ptr_t result);

  // For the callback of any other kind of call, which gets this object as its user data.
  void complete(void* completed_request, ucs_status_t result);

  [[nodiscard]] bool done() const { return status != UCS_INPROGRESS; }

  std::string data;  // a buffer that outlives the workers
  void* request = nullptr;
  ucs_status_t status = UCS_INPROGRESS;
  ucp_tag_recv_info_t info{};
  unsigned callbacks = 0;
};

// Makes no node by itself.
class UcpTest : public testing::Test {
 protected:
  explicit UcpTest(Transport transport = Transport::kTcp);
  ~UcpTest() override;

  [[nodiscard]] Transport transport() const { return transport_; }
  [[nodiscard]] bool on_card() const { return transport_ >= Transport::kCardToken; }

  Node& add_node(const NodeOptions& options = {});
  Call& new_call(std::string data = {});

  void progress();
  [[nodiscard]] bool progress_until(const std::function<bool()>& holds);

  // Long enough that what could happen very probably has. Only for showing that it does not.
  void progress_a_while();

  // Both return UCS_INPROGRESS if it never ends. The second frees the request.
  [[nodiscard]] ucs_status_t wait(const Call& call);
  [[nodiscard]] ucs_status_t wait(ucs_status_ptr_t result);

  Call& send(ucp_ep_h ep, std::string data, ucp_tag_t tag, const ucp_request_param_t& param = {});
  Call& send_sync(ucp_ep_h ep, std::string data, ucp_tag_t tag);
  Call& receive(Node& node, size_t size, ucp_tag_t tag, ucp_tag_t mask = kExact,
                const ucp_request_param_t& param = {});
  Call& put(ucp_ep_h ep, std::string data, const Window& window, size_t offset);
  Call& get(ucp_ep_h ep, size_t size, const Window& window, size_t offset);
  Call& flush(ucp_ep_h ep);
  Call& close(ucp_ep_h ep, uint32_t flags = 0);

  // Waits for the receive, and compares what it got.
  [[nodiscard]] testing::AssertionResult received(const Call& receive, const std::string& data);

  // Waits until a probe finds the message, and leaves it there.
  [[nodiscard]] bool arrived(Node& node, ucp_tag_t tag);

  // Sends one message and receives it, which also connects the lanes.
  [[nodiscard]] testing::AssertionResult delivers(ucp_ep_h ep, Node& to, size_t size = kOnePiece);

  // TCP lanes are reset, and can be rebuilt at once. For a card, see testbed.h.
  void cut_lane();
  void heal();

  // Takes the failover lines from the log, and sums the operations that they say were replayed.
  size_t take_replayed();

  // Runs `round`, which calls `cut` amid its traffic: once with no fault, and then, on a network,
  // with cuts until two of them have led to a replay.
  using Cut = std::function<void()>;
  void through_cuts(const std::function<void(const Cut& cut)>& round);

  CapturedLog log;

 private:
  Transport transport_;
  std::deque<Call> calls_;
  std::list<Node> nodes_;
};

// A sender with an endpoint to a receiver. On kSelf they are one node.
class PairTest : public UcpTest, public testing::WithParamInterface<Transport> {
 protected:
  explicit PairTest(const NodeOptions& options = {});

  // The receiver may have read all that was posted, which would leave a cut nothing to hit.
  void let_sender_run_ahead() const;

  Node& sender;
  Node& receiver;
  Link& link;
};

// What `print` writes to its stream.
std::string printed(const std::function<void(FILE*)>& print);

// Those that the testbed has.
std::vector<Transport> offered(std::vector<Transport> transports);

std::string transport_name(const testing::TestParamInfo<Transport>& info);

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a class's name
#define ON_TRANSPORTS(suite, ...) \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(offered({__VA_ARGS__})), transport_name)
#define ON_NETWORKS_AND(suite, ...)                                                \
  ON_TRANSPORTS(suite, Transport::kTcp, Transport::kCardToken, Transport::kCardSw, \
                Transport::kCardVerbs, __VA_ARGS__)
#define ON_EVERY_NETWORK(suite) ON_NETWORKS_AND(suite, )
#define ON_EVERY_TRANSPORT(suite) ON_NETWORKS_AND(suite, Transport::kSelf, Transport::kShm)
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace ucxft::test
