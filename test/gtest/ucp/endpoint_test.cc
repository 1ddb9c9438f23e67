// Clients and servers, error handlers, what the library says of itself, and what it refuses.

#include <arpa/inet.h>
#include <dlfcn.h>
#include <sys/mman.h>
#include <ucs/memory/memtype_cache.h>

#include <filesystem>

#include "gtest/ucp/fixture.h"

#if __has_include(<ucp/api/device/ucp_host.h>)
#include <ucp/api/device/ucp_host.h>
#endif

namespace ucxft::test {
namespace {

in_port_t port_of(const sockaddr_storage& address) {
  return reinterpret_cast<const sockaddr_in&>(address).sin_port;
}

class ClientServer : public UcpTest, public testing::WithParamInterface<Transport> {
 protected:
  ClientServer() : UcpTest(GetParam()) {
    ucp_listener_params_t params{.field_mask = UCP_LISTENER_PARAM_FIELD_CONN_HANDLER};
    params.conn_handler = {[](ucp_conn_request_h request, void* test) {
                             static_cast<ClientServer*>(test)->requests.push_back(request);
                           },
                           this};
    EXPECT_EQ(listen(params), UCS_OK);
  }

  // On the port in `address`, which is then the one that it got.
  ucs_status_t listen(ucp_listener_params_t params) {
    params.field_mask |= UCP_LISTENER_PARAM_FIELD_SOCK_ADDR;
    params.sockaddr = {reinterpret_cast<sockaddr*>(&address), sizeof(address)};
    const ucs_status_t status = ucp_listener_create(server.worker, &params, &listener);
    ucp_listener_attr_t attr{.field_mask = UCP_LISTENER_ATTR_FIELD_SOCKADDR};
    EXPECT_EQ(ucp_listener_query(listener, &attr), UCS_OK);
    address.sin_port = port_of(attr.sockaddr);
    return status;
  }

  Link& dial(unsigned flags = 0, ucp_err_handling_mode_t mode = UCP_ERR_HANDLING_MODE_PEER) {
    return client.connect(
        ucp_ep_params_t{.field_mask = UCP_EP_PARAM_FIELD_FLAGS | UCP_EP_PARAM_FIELD_SOCK_ADDR |
                                      UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE,
                        .err_mode = mode,
                        .flags = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER | flags,
                        .sockaddr = {reinterpret_cast<sockaddr*>(&address), sizeof(address)}});
  }

  ucp_conn_request_h next_request() {
    EXPECT_TRUE(progress_until([&] { return !requests.empty(); }));
    ucp_conn_request_h request = requests.at(0);
    requests.pop_front();
    return request;
  }

  static Link& accept(Node& node, ucp_conn_request_h request) {
    return node.connect(
        ucp_ep_params_t{.field_mask = UCP_EP_PARAM_FIELD_CONN_REQUEST, .conn_request = request});
  }

  void expect_one_error(Link& link, ucs_status_t status) {
    EXPECT_TRUE(progress_until([&] { return !link.errors.empty(); }));
    EXPECT_EQ(wait(send(link, "a", 9)), status);
    progress_a_while();
    EXPECT_EQ(link.errors, std::vector{status});
    EXPECT_EQ(wait(close(link, UCP_EP_CLOSE_FLAG_FORCE)), UCS_OK);
  }

  Node& client =
      add_node({.worker = {.field_mask = UCP_WORKER_PARAM_FIELD_CLIENT_ID, .client_id = 42}});
  Node& server = GetParam() == Transport::kSelf ? client : add_node();
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  ucp_listener_h listener = nullptr;
  std::deque<ucp_conn_request_h> requests;
};
ON_EVERY_TRANSPORT(ClientServer);

// On the card, the listener's socket is on an interface that carries no lane at all.
TEST_P(ClientServer, LearnEachOthersRailsAndFailOver) {
  Link& up = dial();
  const Call& early = send(up, pattern(kRendezvous), 1);
  const Call& flushed = flush(up);
  ucp_conn_request_h request = next_request();
  EXPECT_FALSE(flushed.done());
  Link& down = accept(server, request);
  ucp_listener_destroy(listener);
  EXPECT_TRUE(received(receive(server, kRendezvous, 1), early.data));
  EXPECT_EQ(wait(flushed), UCS_OK);
  const Window window(server, up, kRendezvous);
  size_t seed = 0;
  through_cuts([&](const Cut& cut) {
    cut();
    for (const size_t size : kEachProtocol) {
      const Call& written = put(up, pattern(size, ++seed), window, 0);
      EXPECT_TRUE(delivers(up, server, size) && delivers(down, client, size));
      EXPECT_EQ(wait(flush(up)), UCS_OK);
      EXPECT_TRUE(window.holds(0, written.data));
    }
  });
  EXPECT_TRUE(up.errors.empty() && down.errors.empty());
}

TEST_P(ClientServer, KnowEachOthersSocketAndTheClientsId) {
  Link& up = dial(UCP_EP_PARAMS_FLAGS_SEND_CLIENT_ID);
  ucp_conn_request_h request = next_request();
  ucp_conn_request_attr_t asked{UCP_CONN_REQUEST_ATTR_FIELD_CLIENT_ADDR |
                                UCP_CONN_REQUEST_ATTR_FIELD_CLIENT_ID};
  ASSERT_EQ(ucp_conn_request_query(request, &asked), UCS_OK);
  EXPECT_EQ(asked.client_id, 42);
  Link& down = accept(server, request);
  const auto ports = [](ucp_ep_h ep) {
    ucp_ep_attr_t attr{UCP_EP_ATTR_FIELD_LOCAL_SOCKADDR | UCP_EP_ATTR_FIELD_REMOTE_SOCKADDR};
    EXPECT_EQ(ucp_ep_query(ep, &attr), UCS_OK);
    return std::pair(port_of(attr.local_sockaddr), port_of(attr.remote_sockaddr));
  };
  EXPECT_EQ(ports(up), std::pair(port_of(asked.client_address), address.sin_port));
  EXPECT_EQ(ports(down), std::pair(address.sin_port, port_of(asked.client_address)));
}

TEST_P(ClientServer, AClientThatIsRejectedOrFindsNobodyHearsItOnce) {
  Link& rejected = dial();
  const Call& waiting = send(rejected, "a", 1);
  EXPECT_EQ(ucp_listener_reject(listener, next_request()), UCS_OK);
  EXPECT_EQ(wait(waiting), UCS_ERR_REJECTED);
  expect_one_error(rejected, UCS_ERR_REJECTED);
  ucp_listener_destroy(listener);
  expect_one_error(dial(), UCS_ERR_NOT_CONNECTED);
}

TEST_P(ClientServer, ACloseReachesTheFarEndAfterItsMessagesInEveryErrorMode) {
  Link& spared = dial();
  accept(server, next_request());
  for (const auto mode : kEachErrorMode) {
    for (const uint32_t flags : {0U, uint32_t{UCP_EP_CLOSE_FLAG_FORCE}}) {
      Link& up = dial(0, mode);
      Link& down = accept(server, next_request());
      ASSERT_TRUE(delivers(up, server));
      const Call& unanswered = send_sync(up, "a", 2);
      const Call& last = receive(client, 4, 1);
      up.on_error = [&] { EXPECT_TRUE(last.done()); };
      send(down, "last", 1);
      EXPECT_EQ(wait(close(down, flags)), UCS_OK);
      expect_one_error(up, UCS_ERR_CONNECTION_RESET);
      EXPECT_EQ(unanswered.status, UCS_ERR_CONNECTION_RESET);
      EXPECT_TRUE(down.errors.empty());
    }
  }
  EXPECT_TRUE(delivers(spared, server) && spared.errors.empty());
}

TEST_P(ClientServer, AClientMayCloseBeforeItIsAccepted) {
  Link& up = dial();
  send(up, "early", 1);
  const Call& closed = close(up);
  expect_one_error(accept(server, next_request()), UCS_ERR_CONNECTION_RESET);
  EXPECT_EQ(wait(closed), UCS_OK);
  EXPECT_TRUE(received(receive(server, 5, 1), "early"));
  EXPECT_EQ(wait(close(dial(), UCP_EP_CLOSE_FLAG_FORCE)), UCS_OK);
  expect_one_error(accept(server, next_request()), UCS_ERR_CONNECTION_RESET);
}

TEST_P(ClientServer, AnAcceptHandlerGetsAnEndpointAndABusyPortIsRefused) {
  ucp_ep_h accepted = nullptr;
  const ucp_listener_params_t params{
      .field_mask = UCP_LISTENER_PARAM_FIELD_ACCEPT_HANDLER,
      .accept_handler = {[](ucp_ep_h ep, void* out) { *static_cast<ucp_ep_h*>(out) = ep; },
                         static_cast<void*>(&accepted)}};
  EXPECT_EQ(listen(params), UCS_ERR_BUSY);
  EXPECT_TRUE(log.took("Address already in use"));
  ucp_listener_destroy(listener);
  ASSERT_EQ(listen(params), UCS_OK);
  Link& up = dial();
  ASSERT_TRUE(delivers(up, server) && delivers(accepted, client));

  int errors = 0;
  const ucp_ep_params_t handler{
      .field_mask = UCP_EP_PARAM_FIELD_ERR_HANDLER,
      .err_handler = {[](void* count, ucp_ep_h /*ep*/, ucs_status_t /*status*/) {
                        ++*static_cast<int*>(count);
                      },
                      &errors}};
  EXPECT_EQ(wait(ucp_ep_modify_nb(accepted, &handler)), UCS_OK);
  EXPECT_EQ(wait(close(up)), UCS_OK);
  EXPECT_TRUE(progress_until([&] { return errors == 1; }));
}

class Dispatcher : public ClientServer {};
ON_EVERY_NETWORK(Dispatcher);

TEST_P(Dispatcher, AnotherWorkerMayAcceptAndItsEndIsReportedOnceInEveryErrorMode) {
  Node& worker = add_node();
  const std::string packed = worker.address();
  std::vector<Link*> links;
  for (const auto mode : kEachErrorMode) {
    links.push_back(&dial(0, mode));
    accept(worker, next_request());
    ASSERT_TRUE(delivers(*links.back(), worker));
    links.push_back(&client.connect(
        ucp_ep_params_t{UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE,
                        reinterpret_cast<const ucp_address_t*>(packed.data()), mode}));
  }
  worker.destroy_worker();
  for (Link* link : links) {
    expect_one_error(*link, UCS_ERR_CONNECTION_RESET);
  }
}

class Query : public PairTest {
 protected:
  Query() : PairTest({.worker = {.field_mask = UCP_WORKER_PARAM_FIELD_NAME, .name = "Wilma"}}) {}
};
ON_EVERY_TRANSPORT(Query);

#ifndef LACKS_UCP_TRANSPORTS_T
TEST_P(Query, AnEndpointNamesItsTransports) {
  const std::string transport =
      std::array{"self", "posix", "tcp", "rc_mlx5", "rc_mlx5", "rc_verbs"}.at(
          static_cast<size_t>(GetParam()));
  std::array<ucp_transport_entry_t, 4> entries{};
  ucp_ep_attr_t attr{UCP_EP_ATTR_FIELD_TRANSPORTS};
  attr.transports = {entries.data(), entries.size(), sizeof(entries[0])};
  ASSERT_EQ(ucp_ep_query(link, &attr), UCS_OK);
  ASSERT_EQ(attr.transports.num_entries, on_card() ? 2 : 1);
  EXPECT_EQ(entries[0].transport_name, transport);
}
#endif

#ifndef LACKS_UCP_EP_ATTR_FIELD_USER_DATA
TEST_P(Query, AnEndpointGivesItsUserData) {
  ucp_ep_attr_t attr{UCP_EP_ATTR_FIELD_USER_DATA};
  ASSERT_EQ(ucp_ep_query(link, &attr), UCS_OK);
  EXPECT_EQ(attr.user_data, &link);
}
#endif

TEST_P(Query, AnEndpointHasANameAndTakesLongerForMore) {
  ucp_ep_attr_t attr{UCP_EP_ATTR_FIELD_NAME};
  ASSERT_EQ(ucp_ep_query(link, &attr), UCS_OK);
  EXPECT_NE(printed([&](FILE* out) { ucp_ep_print_info(link, out); }).find(attr.name),
            std::string::npos);
  attr.field_mask = UCP_EP_ATTR_FIELD_LOCAL_SOCKADDR;
  EXPECT_EQ(ucp_ep_query(link, &attr), UCS_ERR_NOT_CONNECTED);

  const auto seconds = [&](size_t size) {
    const ucp_ep_evaluate_perf_param_t param{UCP_EP_PERF_PARAM_FIELD_MESSAGE_SIZE, size};
    ucp_ep_evaluate_perf_attr_t estimate{UCP_EP_PERF_ATTR_FIELD_ESTIMATED_TIME};
    EXPECT_EQ(ucp_ep_evaluate_perf(link, &param, &estimate), UCS_OK);
    return estimate.estimated_time;
  };
  EXPECT_TRUE(0 < seconds(1) && seconds(1) < seconds(kRendezvous) && seconds(kRendezvous) < 1);
}

TEST_P(Query, WorkersAddressesMemoryAndRequestsDescribeThemselves) {
  ucp_worker_attr_t worker{UCP_WORKER_ATTR_FIELD_NAME | UCP_WORKER_ATTR_FIELD_MAX_INFO_STRING};
  ASSERT_EQ(ucp_worker_query(sender.worker, &worker), UCS_OK);
  EXPECT_STREQ(worker.name, "Wilma");
  EXPECT_NE(printed([&](FILE* out) { ucp_worker_print_info(sender.worker, out); }).find("Wilma"),
            std::string::npos);
  EXPECT_NE(
      printed([&](FILE* out) { ucp_mem_print_info("2k", sender.context, out); }).find("2048 bytes"),
      std::string::npos);
  EXPECT_TRUE(
      std::string(ucp_get_version_string()).starts_with(std::to_string(UCP_API_MAJOR) + "."));

  const auto id = [](const Node& node) {
    ucp_worker_address_attr_t attr{UCP_WORKER_ADDRESS_ATTR_FIELD_UID};
    EXPECT_EQ(
        ucp_worker_address_query(reinterpret_cast<ucp_address_t*>(node.address().data()), &attr),
        UCS_OK);
    return attr.worker_uid;
  };
  EXPECT_EQ(id(sender) == id(receiver), &sender == &receiver);

  std::string text(worker.max_debug_string, 0);
  ucp_request_attr_t request{UCP_REQUEST_ATTR_FIELD_INFO_STRING |
                                 UCP_REQUEST_ATTR_FIELD_INFO_STRING_SIZE |
                                 UCP_REQUEST_ATTR_FIELD_STATUS,
                             text.data(), text.size()};
  void* pending = receive(receiver, 123, 1).request;
  ASSERT_EQ(ucp_request_query(pending, &request), UCS_OK);
  EXPECT_EQ(request.status, UCS_INPROGRESS);
  EXPECT_TRUE(text.starts_with("123 bytes"));
  ucp_tag_recv_info_t info;
  EXPECT_EQ(ucp_tag_recv_request_test(pending, &info), UCS_INPROGRESS);
}

class Abi : public UcpTest {
 protected:
  ucs_status_t map(const ucp_mem_map_params_t& params) {
    ucp_mem_h memh = nullptr;
    return ucp_mem_map(node.context, &params, &memh);
  }

  void expect_refusal(ucs_status_t status, const char* words) {
    EXPECT_TRUE(UCS_STATUS_IS_ERR(status)) << words;
    EXPECT_TRUE(log.took(words)) << words;
  }

  Node& node = add_node();
  Node& peer = add_node();
  Link& link = node.connect(peer);
};

// This program is linked with -lucxft.
TEST_F(Abi, NeedsNoPreloadEvenBesideStockUcx) {
  const char* preload = getenv("LD_PRELOAD");
  ASSERT_TRUE(preload == nullptr || *preload == '\0');
  const auto home_of = [](const char* function) {
    Dl_info where{.dli_fname = ""};
    dladdr(dlsym(RTLD_DEFAULT, function), &where);
    return std::filesystem::path(where.dli_fname);
  };
  const auto stock = home_of("ucs_status_string").replace_filename("libucp.so.0");
  ASSERT_NE(dlopen(stock.c_str(), RTLD_NOW | RTLD_GLOBAL), nullptr) << dlerror();
  EXPECT_EQ(home_of("ucp_tag_send_nbx").filename(), "libucxft.so");
  through_cuts([&](const Cut& cut) {
    cut();
    EXPECT_TRUE(delivers(link, peer));
  });
}

TEST_F(Abi, NamesWhatIsWrongWithAMappingOrAKey) {
  constexpr uint64_t kSized = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                              UCP_MEM_MAP_PARAM_FIELD_FLAGS;
  expect_refusal(map({}), "no length");
  expect_refusal(map({kSized, nullptr, 1}), "UCP_MEM_MAP_ALLOCATE");
  expect_refusal(map({kSized, nullptr, 1, UCP_MEM_MAP_ALLOCATE | UCP_MEM_MAP_FIXED}),
                 "page-aligned");
  expect_refusal(map({kSized, nullptr, SIZE_MAX / 2, UCP_MEM_MAP_ALLOCATE}), "cannot allocate");
  ucp_rkey_h key = nullptr;
  expect_refusal(ucp_ep_rkey_unpack(link, pattern(100).data(), &key), "not ucxft's");
  expect_refusal(ucp_put(link, "a", 1, 1, nullptr), "key is null");
}

#if __has_include(<ucp/api/device/ucp_host.h>)
TEST_F(Abi, NamesEachGpuFeatureThatItLacks) {
#ifndef LACKS_UCP_DEVICE_LOCAL_MEM_LIST_CREATE
  expect_refusal(ucp_device_local_mem_list_create(nullptr, nullptr), "GPU");
  expect_refusal(ucp_device_remote_mem_list_create(nullptr, nullptr), "GPU");
  EXPECT_EQ(ucp_device_get_mem_list_length(nullptr), 0);
  EXPECT_TRUE(log.took("GPU"));
#else
  expect_refusal(ucp_device_mem_list_create(nullptr, nullptr, nullptr), "GPU");
#endif
  expect_refusal(ucp_device_counter_init(node.worker, nullptr, nullptr), "GPU");
  EXPECT_EQ(ucp_device_counter_read(node.worker, nullptr, nullptr), 0);
  ucp_device_mem_list_release(nullptr);
  EXPECT_EQ(log.take("GPU").size(), 2);
}
#endif

#ifndef LACKS_UCP_MEMH_PACK
TEST_F(Abi, NamesEachDpuFeatureThatItLacks) {
  expect_refusal(map({UCP_MEM_MAP_PARAM_FIELD_EXPORTED_MEMH_BUFFER}), "DPU");
  const Window window(node, link, 8);
  const ucp_memh_pack_params_t exported{UCP_MEMH_PACK_PARAM_FIELD_FLAGS, UCP_MEMH_PACK_FLAG_EXPORT};
  void* packed = nullptr;
  size_t size = 0;
  expect_refusal(ucp_memh_pack(window.memh, &exported, &packed, &size), "DPU");
}
#endif

TEST_F(Abi, RefusesToMapDeviceMemory) {
  expect_refusal(
      map({.field_mask = UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
           .length = 1,
           .memory_type = UCS_MEMORY_TYPE_ROCM}),
      "device memory");
}

// Newer versions of UCX take flags as well.
void announce_memory(auto... arguments) {
  if constexpr (requires { ucs_memtype_cache_update(arguments...); }) {
    ucs_memtype_cache_update(arguments...);
  } else {
    ucs_memtype_cache_update(arguments..., 0);
  }
}

// It is played by memory that the CPU may not touch, announced as UCX's GPU hooks would.
TEST_F(Abi, RefusesDeviceMemoryThatComesWithoutAHint) {
  constexpr size_t kSize = 4096;
  void* device = mmap(nullptr, kSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const Window window(peer, link, kSize);
  const std::array<ucp_dt_iov_t, 2> pieces{{{window.data, 8}, {device, 8}}};
  const ucp_request_param_t iov{.op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE,
                                .datatype = ucp_dt_make_iov()};
  const ucp_request_param_t word{.op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE,
                                 .datatype = ucp_dt_make_contig(8)};
  for (const auto type : {UCS_MEMORY_TYPE_CUDA, UCS_MEMORY_TYPE_UNKNOWN}) {
    announce_memory(device, kSize, type, UCS_SYS_DEVICE_ID_UNKNOWN);
    for (ucs_status_ptr_t result :
         {ucp_tag_send_nbx(link, device, 8, 1, &kPlain),
          ucp_tag_send_nbx(link, pieces.data(), 2, 1, &iov),
          ucp_tag_recv_nbx(node.worker, device, 8, 1, kExact, &kPlain),
          ucp_am_send_nbx(link, 1, nullptr, 0, device, 8, &kPlain),
          ucp_stream_send_nbx(link, device, 8, &kPlain),
          ucp_put_nbx(link, device, 8, window.at(0), window.key, &kPlain),
          ucp_get_nbx(link, device, 8, window.at(0), window.key, &kPlain),
          ucp_atomic_op_nbx(link, UCP_ATOMIC_OP_ADD, device, 1, window.at(0), window.key, &word),
          ucp_atomic_fetch_nb(link, UCP_ATOMIC_FETCH_OP_FADD, 1, device, 8, window.at(0),
                              window.key, nullptr)}) {
      EXPECT_EQ(wait(result), UCS_ERR_UNSUPPORTED);
    }
    expect_refusal(
        map({UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH, device, kSize}),
        "device memory");
  }
  // The hooks take any reserved addresses for a device's, and malloc may come to use them.
  mprotect(device, kSize, PROT_READ);
  EXPECT_EQ(wait(ucp_tag_send_nbx(link, device, 8, 1, &kPlain)), UCS_OK);
  ucs_memtype_cache_remove(device, kSize);
  munmap(device, kSize);
}

}  // namespace
}  // namespace ucxft::test
