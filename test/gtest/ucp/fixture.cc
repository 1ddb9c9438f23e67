#include "gtest/ucp/fixture.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>

namespace ucxft::test {
namespace {

constexpr ucp_tag_t kDeliveryTag = 0xf1f1'0000'0000'0001;

void check(ucs_status_t status, const std::string& what) {
  if (status != UCS_OK) {
    throw std::runtime_error(what + ": " + ucs_status_string(status));
  }
}

SettingsText settings_of(Transport transport) {
  switch (transport) {
    case Transport::kSelf:
      return {{"TLS", "self"}};
    case Transport::kShm:
      return {{"TLS", "sm,self"}};
    case Transport::kTcp:
      return {{"TLS", "tcp,self"}, {"NET_DEVICES", "lo"}};
    case Transport::kCardToken:
      return {{"TLS", "rc_mlx5,self"}, {"FAILOVER_MODE", "token"}};
    case Transport::kCardSw:
      return {{"TLS", "rc_mlx5,self"}, {"FAILOVER_MODE", "sw"}};
    case Transport::kCardVerbs:
      return {{"TLS", "rc_verbs,self"}};
  }
  return {};
}

bool is_tcp_connection_on_loopback(int fd) {
  sockaddr_in peer{};
  socklen_t peer_size = sizeof(peer);
  int no_delay = 0;
  socklen_t option_size = sizeof(no_delay);
  return getpeername(fd, reinterpret_cast<sockaddr*>(&peer), &peer_size) == 0 &&
         peer.sin_family == AF_INET && peer.sin_addr.s_addr == htonl(INADDR_LOOPBACK) &&
         getsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &no_delay, &option_size) == 0 && no_delay != 0;
}

// Unlike a shutdown, this discards what the kernel holds, so that it has to be replayed.
void reset_tcp_lanes() {
  std::vector<int> sockets;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int fd = std::stoi(entry.path().filename());
    if (is_tcp_connection_on_loopback(fd)) {
      sockets.push_back(fd);
    }
  }
  const sockaddr nobody{.sa_family = AF_UNSPEC};
  for (const int fd : sockets) {
    // TSan would take libc's connect for the making of a new descriptor.
    syscall(SYS_connect, fd, &nobody, sizeof(nobody));
  }
}

}  // namespace

Node::Node(Transport transport, const NodeOptions& options) {
  SettingsText settings = options.settings;
  settings.merge(settings_of(transport));
  ucp_config_t* read = nullptr;
  check(ucp_config_read(nullptr, nullptr, &read), "ucp_config_read");
  const std::unique_ptr<ucp_config_t, void (*)(ucp_config_t*)> config(read, ucp_config_release);
  for (const auto& [name, value] : settings) {
    check(ucp_config_modify(config.get(), name.c_str(), value.c_str()), name);
  }
  check(ucp_init(&options.params, config.get(), &context), "ucp_init");
  ucp_worker_params_t params = options.worker;
  params.field_mask |= UCP_WORKER_PARAM_FIELD_THREAD_MODE;
  params.thread_mode = options.thread_mode;
  check(ucp_worker_create(context, &params, &worker), "ucp_worker_create");
}

Node::~Node() {
  destroy_worker();
  ucp_cleanup(context);
}

void Node::destroy_worker() {
  if (worker != nullptr) {
    ucp_worker_destroy(std::exchange(worker, nullptr));
  }
}

std::string Node::address() const {
  ucp_address_t* address = nullptr;
  size_t size = 0;
  check(ucp_worker_get_address(worker, &address, &size), "ucp_worker_get_address");
  std::string copy(reinterpret_cast<const char*>(address), size);
  ucp_worker_release_address(worker, address);
  return copy;
}

Link& Node::connect(ucp_ep_params_t params) {
  Link& link = links_.emplace_back();
  const auto on_error = [](void* argument, ucp_ep_h /*ep*/, ucs_status_t status) {
    Link& failed = *static_cast<Link*>(argument);
    failed.errors.push_back(status);
    if (failed.on_error) {
      failed.on_error();
    }
  };
  params.field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLER;
  params.err_handler = {on_error, &link};
  check(ucp_ep_create(worker, &params, &link.ep), "ucp_ep_create");
  return link;
}

Link& Node::connect(const std::string& address) {
  return connect(
      ucp_ep_params_t{.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                      .address = reinterpret_cast<const ucp_address_t*>(address.data())});
}

Window::Window(Node& owner, ucp_ep_h ep, size_t size, Memory memory, unsigned prot)
    : owner_(owner), users_(memory == Memory::kUsers ? size : 0) {
  const ucp_mem_map_params_t params{
      .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                    UCP_MEM_MAP_PARAM_FIELD_FLAGS | UCP_MEM_MAP_PARAM_FIELD_PROT,
      .address = users_.data(),
      .length = size,
      .flags = memory == Memory::kUsers ? 0 : unsigned{UCP_MEM_MAP_ALLOCATE},
      .prot = prot};
  check(ucp_mem_map(owner.context, &params, &memh), "ucp_mem_map");
  ucp_mem_attr_t attr{.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
  check(ucp_mem_query(memh, &attr), "ucp_mem_query");
  data = static_cast<char*>(attr.address);
  key = key_for(ep);
}

Window::~Window() {
  std::ranges::for_each(keys_, ucp_rkey_destroy);
  unmap();
}

ucp_rkey_h Window::key_for(ucp_ep_h ep) {
  void* packed = nullptr;
  size_t size = 0;
  check(ucp_rkey_pack(owner_.context, memh, &packed, &size), "ucp_rkey_pack");
  EXPECT_LE(size, 1024) << "Open MPI has no room for more";
  const std::string unaligned = '-' + std::string(static_cast<char*>(packed), size);
  ucp_rkey_buffer_release(packed);
  check(ucp_ep_rkey_unpack(ep, &unaligned[1], &keys_.emplace_back()), "ucp_ep_rkey_unpack");
  return keys_.back();
}

void Window::unmap() {
  if (memh != nullptr) {
    EXPECT_EQ(ucp_mem_unmap(owner_.context, std::exchange(memh, nullptr)), UCS_OK);
  }
}

ucp_request_param_t Call::as_send(ucp_request_param_t param) {
  param.op_attr_mask |= UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
  param.user_data = this;
  param.cb.send = [](void* completed, ucs_status_t result, void* call) {
    static_cast<Call*>(call)->complete(completed, result);
  };
  return param;
}

ucp_request_param_t Call::as_tag_receive(ucp_request_param_t param) {
  param = as_send(param);
  param.op_attr_mask |= UCP_OP_ATTR_FIELD_RECV_INFO;
  param.recv_info.tag_info = &info;
  param.cb.recv = [](void* completed, ucs_status_t result, const ucp_tag_recv_info_t* matched,
                     void* call) {
    static_cast<Call*>(call)->info = *matched;
    static_cast<Call*>(call)->complete(completed, result);
  };
  return param;
}

Call& Call::started(ucs_status_ptr_t result) {
  if (!UCS_PTR_IS_PTR(result)) {
    EXPECT_EQ(callbacks, 0) << "a call that returns no request has no callback";
    status = UCS_PTR_RAW_STATUS(result);
  } else if (!done()) {
    request = result;
  }
  return *this;
}

void Call::complete(void* completed_request, ucs_status_t result) {
  EXPECT_FALSE(done()) << "a call completes once";
  ++callbacks;
  status = result;
  request = nullptr;
  ucp_request_free(completed_request);
}

UcpTest::UcpTest(Transport transport) : transport_(transport) { testbed::prepare(on_card()); }

UcpTest::~UcpTest() { heal(); }

Node& UcpTest::add_node(const NodeOptions& options) {
  NodeOptions all = options;
  if (on_card()) {
    all.settings.insert({"NET_DEVICES", testbed::ports_of(nodes_.size())});
  }
  return nodes_.emplace_back(transport_, all);
}

Call& UcpTest::new_call(std::string data) { return calls_.emplace_back(Call{std::move(data)}); }

void UcpTest::progress() {
  for (const Node& node : nodes_) {
    if (node.worker != nullptr && !node.away) {
      ucp_worker_progress(node.worker);
    }
  }
}

bool UcpTest::progress_until(const std::function<bool()>& holds) {
  return holds() || eventually([&] {
           progress();
           return holds();
         });
}

void UcpTest::progress_a_while() {
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(10);
  EXPECT_TRUE(progress_until([&] { return std::chrono::steady_clock::now() > end; }));
}

ucs_status_t UcpTest::wait(const Call& call) {
  return progress_until([&] { return call.done(); }) ? call.status : UCS_INPROGRESS;
}

ucs_status_t UcpTest::wait(ucs_status_ptr_t result) {
  if (!UCS_PTR_IS_PTR(result)) {
    return UCS_PTR_RAW_STATUS(result);
  }
  const bool ended =
      progress_until([&] { return ucp_request_check_status(result) != UCS_INPROGRESS; });
  const ucs_status_t status = ended ? ucp_request_check_status(result) : UCS_INPROGRESS;
  ucp_request_free(result);
  return status;
}

Call& UcpTest::send(ucp_ep_h ep, std::string data, ucp_tag_t tag,
                    const ucp_request_param_t& param) {
  Call& call = new_call(std::move(data));
  const ucp_request_param_t all = call.as_send(param);
  ucs_status_ptr_t result = ucp_tag_send_nbx(ep, call.data.data(), call.data.size(), tag, &all);
  EXPECT_EQ(call.callbacks, 0) << "a send's callback never runs before the call returns";
  return call.started(result);
}

Call& UcpTest::send_sync(ucp_ep_h ep, std::string data, ucp_tag_t tag) {
  Call& call = new_call(std::move(data));
  const ucp_request_param_t param = call.as_send();
  return call.started(ucp_tag_send_sync_nbx(ep, call.data.data(), call.data.size(), tag, &param));
}

Call& UcpTest::receive(Node& node, size_t size, ucp_tag_t tag, ucp_tag_t mask,
                       const ucp_request_param_t& param) {
  Call& call = new_call(std::string(size, 0));
  const ucp_request_param_t all = call.as_tag_receive(param);
  return call.started(ucp_tag_recv_nbx(node.worker, call.data.data(), size, tag, mask, &all));
}

Call& UcpTest::put(ucp_ep_h ep, std::string data, const Window& window, size_t offset) {
  Call& call = new_call(std::move(data));
  const ucp_request_param_t param = call.as_send();
  return call.started(
      ucp_put_nbx(ep, call.data.data(), call.data.size(), window.at(offset), window.key, &param));
}

Call& UcpTest::get(ucp_ep_h ep, size_t size, const Window& window, size_t offset) {
  Call& call = new_call(std::string(size, 0));
  call.info.length = size;
  const ucp_request_param_t param = call.as_send();
  return call.started(
      ucp_get_nbx(ep, call.data.data(), size, window.at(offset), window.key, &param));
}

Call& UcpTest::flush(ucp_ep_h ep) {
  Call& call = new_call();
  const ucp_request_param_t param = call.as_send();
  return call.started(ucp_ep_flush_nbx(ep, &param));
}

Call& UcpTest::close(ucp_ep_h ep, uint32_t flags) {
  Call& call = new_call();
  const ucp_request_param_t param =
      call.as_send({.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = flags});
  return call.started(ucp_ep_close_nbx(ep, &param));
}

testing::AssertionResult UcpTest::received(const Call& receive, const std::string& data) {
  if (const ucs_status_t status = wait(receive); status != UCS_OK) {
    return testing::AssertionFailure() << ucs_status_string(status);
  }
  if (receive.info.length != data.size()) {
    return testing::AssertionFailure() << receive.info.length << " bytes, not " << data.size();
  }
  if (!receive.data.starts_with(data)) {
    return testing::AssertionFailure() << "its " << data.size() << " bytes are wrong";
  }
  return testing::AssertionSuccess();
}

bool UcpTest::arrived(Node& node, ucp_tag_t tag) {
  ucp_tag_recv_info_t info;
  return progress_until(
      [&] { return ucp_tag_probe_nb(node.worker, tag, kExact, 0, &info) != nullptr; });
}

testing::AssertionResult UcpTest::delivers(ucp_ep_h ep, Node& to, size_t size) {
  const Call& incoming = receive(to, size, kDeliveryTag);
  const Call& outgoing = send(ep, pattern(size, calls_.size()), kDeliveryTag);
  if (const ucs_status_t status = wait(outgoing); status != UCS_OK) {
    return testing::AssertionFailure() << "the send: " << ucs_status_string(status);
  }
  return received(incoming, outgoing.data);
}

void UcpTest::cut_lane() {
  if (!on_card()) {
    reset_tcp_lanes();
    return;
  }
  testbed::cut();
}

void UcpTest::heal() { testbed::heal(); }

size_t UcpTest::take_replayed() {
  const std::string field = "replayed=";
  size_t replayed = 0;
  for (const std::string& line : log.take("ucxft failover:")) {
    replayed += std::stoul(line.substr(line.find(field) + field.size()));
  }
  return replayed;
}

void UcpTest::through_cuts(const std::function<void(const Cut& cut)>& round) {
  round([] {});
  for (int rounds = 0, replays = 0; transport_ >= Transport::kTcp && replays < 2 && !HasFailure();
       ++rounds) {
    ASSERT_LT(rounds, 50) << "too little was replayed";
    take_replayed();
    round([&] { cut_lane(); });
    replays += take_replayed() > 0 ? 1 : 0;
    heal();
  }
}

PairTest::PairTest(const NodeOptions& options)
    : UcpTest(GetParam()),
      sender(add_node(options)),
      receiver(GetParam() == Transport::kSelf ? sender : add_node(options)),
      link(sender.connect(receiver)) {}

void PairTest::let_sender_run_ahead() const {
  constexpr int kTurnsToSeeAnySocket = 300;
  for (int turn = 0; turn < kTurnsToSeeAnySocket && !on_card(); ++turn) {
    ucp_worker_progress(sender.worker);
  }
}

std::string printed(const std::function<void(FILE*)>& print) {
  char* buffer = nullptr;
  size_t size = 0;
  FILE* stream = open_memstream(&buffer, &size);
  print(stream);
  fclose(stream);
  std::string text(buffer, size);
  free(buffer);
  return text;
}

std::vector<Transport> offered(std::vector<Transport> transports) {
  std::erase_if(transports, std::not_fn(testbed::offers));
  return transports;
}

std::string transport_name(const testing::TestParamInfo<Transport>& info) {
  return std::array{"self", "shm", "tcp", "card_token", "card_sw", "card_verbs"}.at(
      static_cast<size_t>(info.param));
}

}  // namespace ucxft::test
