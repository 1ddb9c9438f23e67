// Active messages and streams.

#include <malloc.h>

#include "gtest/ucp/fixture.h"

namespace ucxft::test {
namespace {

constexpr unsigned kId = 7;

class Am : public PairTest {
 protected:
  struct Arrival {
    std::string header;
    void* descriptor;
    size_t length;
    uint64_t attributes;
    ucp_ep_h reply;
    Call* data = nullptr;

    [[nodiscard]] bool is_rendezvous() const {
      return (attributes & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0;
    }
  };

  explicit Am(
      const NodeOptions& options = {.worker = {.field_mask = UCP_WORKER_PARAM_FIELD_AM_ALIGNMENT,
                                               .am_alignment = 256}})
      : PairTest(options) {
    listen(receiver);
  }

  void listen(Node& node) {
    const ucp_am_handler_param_t param{
        UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
            UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
        kId, UCP_AM_FLAG_PERSISTENT_DATA,
        [](void* test, const void* header, size_t header_length, void* data, size_t length,
           const ucp_am_recv_param_t* got) {
          Am& self = *static_cast<Am*>(test);
          const bool replies = (got->recv_attr & UCP_AM_RECV_ATTR_FIELD_REPLY_EP) != 0;
          return self.handler(
              self.arrivals.emplace_back(Arrival{{static_cast<const char*>(header), header_length},
                                                 data,
                                                 length,
                                                 got->recv_attr,
                                                 replies ? got->reply_ep : nullptr}));
        },
        this};
    EXPECT_EQ(ucp_worker_set_am_recv_handler(node.worker, &param), UCS_OK);
  }

  Call& send_am(ucp_ep_h ep, const std::string& header, std::string data, uint32_t flags = 0) {
    Call& call = new_call(std::move(data));
    const ucp_request_param_t param =
        call.as_send({.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = flags | kCopyHeader});
    return call.started(ucp_am_send_nbx(ep, kId, header.data(), header.size(), call.data.data(),
                                        call.data.size(), &param));
  }

  Call& fetch(Arrival& arrival, size_t room, ucp_request_param_t param = {}) {
    Call& call = *(arrival.data = &new_call(std::string(room, 0)));
    param = call.as_send(param);
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_RECV_INFO;
    param.recv_info.length = &call.info.length;
    param.cb.recv_am = [](void* request, ucs_status_t status, size_t length, void* done) {
      static_cast<Call*>(done)->info.length = length;
      static_cast<Call*>(done)->complete(request, status);
    };
    return call.started(
        ucp_am_recv_data_nbx(receiver.worker, arrival.descriptor, call.data.data(), room, &param));
  }

  Arrival& arrival(size_t index) {
    EXPECT_TRUE(progress_until([&] { return arrivals.size() > index; })) << index;
    return arrivals.at(index);
  }

  void keep_all() {
    handler = [](Arrival& /*message*/) { return UCS_INPROGRESS; };
  }

  std::deque<Arrival> arrivals;
  std::function<ucs_status_t(Arrival&)> handler = [this](Arrival& message) {
    return fetch(message, message.length), UCS_OK;
  };
};
ON_EVERY_TRANSPORT(Am);

TEST_P(Am, EveryHeaderSizeAndProtocolArrivesOnceAndInOrder) {
  ucp_worker_attr_t limits{.field_mask = UCP_WORKER_ATTR_FIELD_MAX_AM_HEADER};
  ASSERT_EQ(ucp_worker_query(sender.worker, &limits), UCS_OK);
  ASSERT_GE(limits.max_am_header, 8000) << "MPICH needs that";
  through_cuts([&](const Cut& cut) {
    struct Sent {
      std::string header;
      uint32_t flags;
      const Call& call;
    };
    std::vector<Sent> sent;
    for (const uint32_t flags :
         std::array<uint32_t, 3>{0, UCP_AM_SEND_FLAG_EAGER, UCP_AM_SEND_FLAG_RNDV}) {
      for (const size_t header_size : {size_t{0}, size_t{9}, limits.max_am_header}) {
        for (const size_t size : {size_t{0}, kOnePiece, size_t{8192}, kManyPieces, kRendezvous}) {
          const std::string header = pattern(header_size, sent.size());
          sent.push_back({header, flags, send_am(link, header, pattern(size, sent.size()), flags)});
        }
      }
      flags == 0 ? cut() : progress();
    }
    for (size_t i = 0; i < sent.size(); ++i) {
      const Arrival& got = arrival(i);
      ASSERT_TRUE(got.header == sent[i].header) << i;
      ASSERT_TRUE(received(*got.data, sent[i].call.data)) << i;
      ASSERT_EQ(wait(sent[i].call), UCS_OK) << i;
      EXPECT_TRUE(sent[i].flags == 0 ||
                  got.is_rendezvous() == (sent[i].flags == UCP_AM_SEND_FLAG_RNDV))
          << i;
      EXPECT_EQ(got.reply, nullptr);
    }
    ASSERT_EQ(wait(flush(link)), UCS_OK);
    EXPECT_EQ(std::exchange(arrivals, {}).size(), sent.size());
  });
  EXPECT_EQ(send_am(link, pattern(limits.max_am_header + 1), "").status, UCS_ERR_INVALID_PARAM);
  EXPECT_TRUE(log.took("max_am_header"));
}

TEST_P(Am, AHandlerRepliesOnAnEndpointThatItNeverMade) {
  listen(sender);
  handler = [&](Arrival& message) {
    if (message.header == "ask") {
      send_am(message.reply, "answer", "", UCP_AM_SEND_FLAG_REPLY);
    }
    return UCS_OK;
  };
  Link& second = sender.connect(receiver);
  for (const size_t size : kEachProtocol) {
    for (ucp_ep_h ep : {second.ep, link.ep}) {
      arrivals.clear();
      EXPECT_EQ(wait(send_am(ep, "ask", pattern(size), UCP_AM_SEND_FLAG_REPLY)), UCS_OK);
      EXPECT_EQ(arrival(1).header, "answer");
      EXPECT_EQ(arrival(1).reply, ep);
    }
  }
}

TEST_P(Am, KeptDataIsAlignedAndStaysUntilItIsReceivedOrReleased) {
  keep_all();
  for (size_t i = 0; i < 60; ++i) {
    send_am(link, pattern(i), pattern(kEachProtocol[i % 3], i), UCP_AM_SEND_FLAG_EAGER);
  }
  arrival(59);
  for (size_t i = 0; i < 60; ++i) {
    Arrival& kept = arrivals[i];
    const std::string data = pattern(kEachProtocol[i % 3], i);
    ASSERT_NE(kept.attributes & UCP_AM_RECV_ATTR_FLAG_DATA, 0);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(kept.descriptor) % 256, 0);
    ASSERT_TRUE(std::string_view(static_cast<char*>(kept.descriptor), kept.length) == data);
    // The last ones are left for the worker to free.
    if (i < 20) {
      EXPECT_TRUE(received(fetch(kept, data.size()), data));
    } else if (i < 50) {
      ucp_am_data_release(receiver.worker, kept.descriptor);
    }
  }
}

TEST_P(Am, ARendezvousEndsHoweverItsReceiverDisposesOfIt) {
  const auto offer = [&]() -> const Call& {
    arrivals.clear();
    return send_am(link, "", pattern(kRendezvous));
  };
  for (const ucs_status_t answer : {UCS_OK, UCS_ERR_REJECTED}) {
    handler = [&](Arrival& /*message*/) { return answer; };
    EXPECT_EQ(wait(offer()), answer);
  }
  keep_all();
  const ucp_request_param_t on_a_gpu{.op_attr_mask = UCP_OP_ATTR_FIELD_MEMORY_TYPE,
                                     .memory_type = UCS_MEMORY_TYPE_CUDA};
  const std::array<std::function<void(Arrival&)>, 4> ways{
      [&](Arrival& kept) {
        EXPECT_TRUE(received(fetch(kept, kRendezvous + 1), pattern(kRendezvous)));
      },
      [&](Arrival& kept) { ucp_am_data_release(receiver.worker, kept.descriptor); },
      [&](Arrival& kept) { EXPECT_EQ(wait(fetch(kept, 1)), UCS_ERR_MESSAGE_TRUNCATED); },
      [&](Arrival& kept) {
        EXPECT_EQ(wait(fetch(kept, kRendezvous, on_a_gpu)), UCS_ERR_UNSUPPORTED);
      }};
  for (const auto& dispose : ways) {
    const Call& sent = offer();
    ASSERT_TRUE(arrival(0).is_rendezvous());
    progress_a_while();
    EXPECT_FALSE(sent.done());
    dispose(arrival(0));
    EXPECT_NE(wait(sent), UCS_INPROGRESS);
  }
  EXPECT_TRUE(log.took("device memory"));
}

TEST_P(Am, TheOldHandlerGetsWholeMessagesInOrderFromBothCalls) {
  struct Kept {
    std::string_view data;
    ucp_ep_h reply;
  };
  std::vector<Kept> kept;
  const ucp_am_callback_t keep = [](void* all, void* data, size_t length, ucp_ep_h reply,
                                    unsigned flags) {
    EXPECT_NE(flags & UCP_CB_PARAM_FLAG_DATA, 0);
    static_cast<std::vector<Kept>*>(all)->push_back({{static_cast<char*>(data), length}, reply});
    return UCS_INPROGRESS;
  };
  ASSERT_EQ(ucp_worker_set_am_handler(receiver.worker, kId, keep, &kept, UCP_AM_FLAG_WHOLE_MSG),
            UCS_OK);
  through_cuts([&](const Cut& cut) {
    std::vector<void*> requests;
    for (size_t i = 0; i < 12; i += 2) {
      std::string& data = new_call(pattern(kEachProtocol[i % 3], i)).data;
      const std::array<ucp_dt_iov_t, 2> halves{{{data.data(), 50}, {&data[50], data.size() - 50}}};
      const auto* iov =
          new_call({reinterpret_cast<const char*>(&halves), sizeof(halves)}).data.data();
      requests.push_back(
          ucp_am_send_nb(link, kId, iov, 2, ucp_dt_make_iov(), nullptr, UCP_AM_SEND_REPLY));
      send_am(link, "", pattern(kEachProtocol[(i + 1) % 3], i + 1));
      i == 4 ? cut() : progress();
    }
    ASSERT_TRUE(progress_until([&] { return kept.size() == 12; }));
    for (size_t i = 0; i < kept.size(); ++i) {
      EXPECT_TRUE(kept[i].data == pattern(kEachProtocol[i % 3], i)) << i;
      EXPECT_EQ(kept[i].reply != nullptr, i % 2 == 0);
      ucp_am_data_release(receiver.worker, const_cast<char*>(kept[i].data.data()));
    }
    for (void* request : requests) {
      EXPECT_EQ(wait(request), UCS_OK);
    }
    kept.clear();
  });
  ASSERT_EQ(ucp_worker_set_am_handler(receiver.worker, kId, nullptr, nullptr, 0), UCS_OK);
  EXPECT_NE(wait(send_am(link, "", pattern(kRendezvous))), UCS_INPROGRESS);
  EXPECT_TRUE(log.took("has no handler"));
}

class AmToAClosedEndpoint : public Am {
 protected:
  // The sender is soon told to leave even short messages with itself.
  AmToAClosedEndpoint() : Am({{{"MAX_UNEXPECTED", "1m"}}}) {
    EXPECT_EQ(wait(close(receiver.connect(sender), UCP_EP_CLOSE_FLAG_FORCE)), UCS_OK);
  }

  void expect_only_the_plain_short_one(size_t rounds) {
    const std::string pieces = pattern(kManyPieces);
    for (size_t i = 0; i < rounds; ++i) {
      arrivals.clear();
      EXPECT_NE(wait(send_am(link, "reply", "a", UCP_AM_SEND_FLAG_REPLY)), UCS_INPROGRESS);
      EXPECT_NE(wait(ucp_am_send_nbx(link, kId, nullptr, 0, pieces.data(), pieces.size(), &kPlain)),
                UCS_INPROGRESS);
      EXPECT_EQ(wait(send_am(link, "offer", "a", UCP_AM_SEND_FLAG_RNDV)), UCS_ERR_ENDPOINT_TIMEOUT);
      ASSERT_EQ(wait(send_am(link, "plain", "a")), UCS_OK);
      ASSERT_EQ(arrival(0).header, "plain");
    }
  }
};
ON_TRANSPORTS(AmToAClosedEndpoint, Transport::kShm, Transport::kTcp, Transport::kCardToken);

TEST_P(AmToAClosedEndpoint, IsDeliveredOnlyIfWholeAndWithoutReplyAndLeaksNothing) {
  expect_only_the_plain_short_one(50);
  const auto heap = [] { return mallinfo2().uordblks; };
  const size_t before = heap();
  expect_only_the_plain_short_one(200);
  EXPECT_LT(heap(), before + 100 * kManyPieces);
}

TEST_P(AmToAClosedEndpoint, FollowsTheSameRulesPastTheBudget) {
  for (int i = 0; send(link, pattern(8000), 1).done(); ++i) {
    ASSERT_LT(i, 10'000) << "the sender was never held back";
    ASSERT_EQ(wait(flush(link)), UCS_OK);
  }
  expect_only_the_plain_short_one(1);
}

class Stream : public PairTest {
 protected:
  Stream() : PairTest({{{"MAX_UNEXPECTED", "4m"}}}) {}

  // On kSelf an endpoint is its own far end.
  ucp_ep_h far_end_of(ucp_ep_h ep) {
    return &sender == &receiver ? ep : receiver.connect(sender).ep;
  }

  Call& write(ucp_ep_h ep, std::string data) {
    Call& call = new_call(std::move(data));
    const ucp_request_param_t param = call.as_send();
    return call.started(ucp_stream_send_nbx(ep, call.data.data(), call.data.size(), &param));
  }

  Call& read(ucp_ep_h ep, size_t count, uint32_t flags = UCP_STREAM_RECV_FLAG_WAITALL,
             size_t unit = 1) {
    Call& call = new_call(std::string(count * unit, 0));
    ucp_request_param_t param =
        call.as_send({.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FIELD_DATATYPE,
                      .flags = flags,
                      .datatype = ucp_dt_make_contig(unit)});
    param.cb.recv_stream = [](void* request, ucs_status_t status, size_t length, void* done) {
      static_cast<Call*>(done)->info.length = length;
      static_cast<Call*>(done)->complete(request, status);
    };
    return call.started(
        ucp_stream_recv_nbx(ep, call.data.data(), count, &call.info.length, &param));
  }
};
ON_EVERY_TRANSPORT(Stream);

TEST_P(Stream, BytesArriveInOrderHoweverTheyAreCutUp) {
  ucp_ep_h far = far_end_of(link);
  std::mt19937 random(static_cast<unsigned>(GetParam()));
  through_cuts([&](const Cut& cut) {
    std::string sent;
    for (int i = 0; i < 40; ++i) {
      sent += write(link, pattern(random() % kEachProtocol[i % 3], random())).data;
      i == 20 ? cut() : i % 4 == 0 ? progress() : void();
    }
    for (std::string got; got != sent;) {
      ASSERT_TRUE(sent.starts_with(got));
      size_t length = 0;
      if (void* data = random() % 4 == 0 ? ucp_stream_recv_data_nb(far, &length) : nullptr) {
        got.append(static_cast<char*>(data), length);
        ucp_stream_data_release(far, data);
        continue;
      }
      const Call& piece =
          read(far, std::min<size_t>(1 + random() % 100'000, sent.size() - got.size()),
               random() % 2 * UCP_STREAM_RECV_FLAG_WAITALL);
      ASSERT_EQ(wait(piece), UCS_OK);
      got.append(piece.data, 0, piece.info.length);
    }
  });
}

TEST_P(Stream, AReceiveEndsWithWholeElementsOrWhenFullIfItWaitsForAll) {
  ucp_ep_h far = far_end_of(link);
  const Call& words = read(far, 10, 0, 4);
  const Call& all = read(far, 4);
  write(link, "abc");
  EXPECT_EQ(wait(flush(link)), UCS_OK);
  EXPECT_FALSE(words.done());
  write(link, "d");
  write(link, "efg");
  EXPECT_TRUE(received(words, "abcd"));
  progress_a_while();
  EXPECT_FALSE(all.done());
  EXPECT_EQ(wait(ucp_stream_send_nb(link, "h", 1, ucp_dt_make_contig(1), nullptr, 0)), UCS_OK);
  EXPECT_TRUE(received(all, "efgh"));

  std::string into(9, 0);
  size_t length = 0;
  void* request =
      ucp_stream_recv_nb(far, into.data(), 9, ucp_dt_make_contig(1), nullptr, &length, 0);
  write(link, "ij");
  EXPECT_TRUE(
      progress_until([&] { return ucp_stream_recv_request_test(request, &length) == UCS_OK; }));
  EXPECT_EQ(into.substr(0, length), "ij");
  ucp_request_free(request);
  const Call& orphan = read(far, 1);
  EXPECT_EQ(wait(close(far)), UCS_OK);
  EXPECT_EQ(wait(orphan), UCS_ERR_CANCELED);
}

TEST_P(Stream, AnUnreadStreamHoldsUpItsOwnSendsAndFlushButNothingElse) {
  ucp_ep_h far = far_end_of(link);
  Link& other = sender.connect(receiver);
  // Far past the budget, as the sender goes on until it hears that it is spent.
  const Call& flood = write(link, pattern(size_t{16} << 20));
  const Call& tail = write(link, "tail");
  const Call& flushed = flush(link);
  EXPECT_TRUE(delivers(other, receiver) && delivers(link, receiver));
  EXPECT_EQ(wait(flush(other)), UCS_OK);
  EXPECT_FALSE(flood.done() || flushed.done());
  EXPECT_TRUE(received(read(far, flood.data.size()), flood.data));
  EXPECT_TRUE(received(read(far, 4), tail.data));
  EXPECT_EQ(wait(flushed), UCS_OK);

  // A close does not wait for the reader, and loses nothing unless it is forced.
  const Call& last = write(link, flood.data);
  const Call& cancelled = write(other, flood.data);
  EXPECT_TRUE(delivers(other, receiver));
  EXPECT_EQ(wait(close(other, UCP_EP_CLOSE_FLAG_FORCE)), UCS_OK);
  EXPECT_EQ(wait(cancelled), UCS_ERR_CANCELED);
  EXPECT_EQ(wait(close(link)), UCS_OK);
  EXPECT_EQ(wait(last), UCS_OK);
  EXPECT_TRUE(far == link || received(read(far, last.data.size()), last.data));
}

class StreamPair : public Stream {};
ON_EVERY_NETWORK(StreamPair);

TEST_P(StreamPair, PollNamesEachEndpointWithDataOnceTheUserHasMadeIt) {
  Link& second = sender.connect(receiver);
  write(second, "second");
  write(link, "first");
  ASSERT_TRUE(delivers(link, receiver));
  std::array<ucp_stream_poll_ep_t, 3> ready{};
  const auto poll = [&] {
    return ucp_stream_worker_poll(receiver.worker, ready.data(), ready.size(), 0);
  };
  EXPECT_EQ(poll(), 0);
  for (const std::string data : {"first", "second"}) {
    Link& far = receiver.connect(sender);
    ASSERT_EQ(poll(), 1);
    EXPECT_TRUE(ready[0].ep == far && ready[0].user_data == &far);
    EXPECT_TRUE(received(read(far, 99, 0), data));
  }
  EXPECT_EQ(poll(), 0);
}

TEST_P(StreamPair, PollNamesAnEndpointAgainWhenMoreArrivesBehindUnreadData) {
  Link& back = receiver.connect(sender);
  ucp_stream_poll_ep_t ready{};
  for (int arrival = 0; arrival < 4; ++arrival) {
    ASSERT_EQ(wait(ucp_stream_send_nbx(link, "part", 4, &kPlain)), UCS_OK);
    ASSERT_TRUE(progress_until([&] {
      return ucp_stream_worker_poll(receiver.worker, &ready, 1, 0) == 1;
    })) << arrival;
    EXPECT_EQ(ready.ep, back.ep);
  }
}

TEST_P(StreamPair, LentDataNeverJoinsTwoSends) {
  Link& back = receiver.connect(sender);
  for (int send = 0; send < 20; ++send) {
    ASSERT_EQ(wait(ucp_stream_send_nbx(link, "part", 4, &kPlain)), UCS_OK);
  }
  ASSERT_TRUE(delivers(link, receiver));
  for (int send = 0; send < 20; ++send) {
    size_t length = 0;
    void* data = ucp_stream_recv_data_nb(back, &length);
    ASSERT_EQ(length, 4);
    ucp_stream_data_release(back, data);
  }
}

TEST_P(StreamPair, AReaderThatClosesOrLeavesNeverLeavesItsWriterWaiting) {
  ucp_ep_h far = far_end_of(link);
  Link& second = sender.connect(receiver);
  const Call& discarded = write(link, pattern(size_t{6} << 20));
  const Call& failed = write(second, discarded.data);
  ASSERT_TRUE(delivers(link, receiver));
  EXPECT_EQ(wait(close(far)), UCS_OK);
  EXPECT_EQ(wait(discarded), UCS_OK);
  write(far_end_of(second), "last words");
  receiver.destroy_worker();
  EXPECT_EQ(wait(failed), UCS_ERR_CONNECTION_RESET);
  EXPECT_TRUE(received(read(second, 10), "last words"));
  EXPECT_EQ(wait(read(second, 1)), UCS_ERR_CONNECTION_RESET);
}

}  // namespace
}  // namespace ucxft::test
