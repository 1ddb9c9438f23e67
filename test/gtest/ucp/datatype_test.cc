// Contiguous, iov and generic datatypes, in every pairing.

#include <set>
#include <thread>

#include "gtest/ucp/fixture.h"

namespace ucxft::test {
namespace {

enum class Layout { kContiguous, kIov, kGeneric };
constexpr std::array kLayouts{Layout::kContiguous, Layout::kIov, Layout::kGeneric};

// A buffer that can be described in each layout. It is its own generic datatype's state.
struct Typed {
  // Like Open MPI's, the generic datatype packs whole elements only.
  static constexpr size_t kElement = 12;

  static Typed& of(void* state) {
    Typed& typed = *static_cast<Typed*>(state);
    EXPECT_EQ(std::this_thread::get_id(), typed.owner) << "user code runs on the user's thread";
    EXPECT_EQ(typed.finishes, 0) << "the state is used after its finish";
    return typed;
  }

  static size_t pack(void* state, size_t offset, void* to, size_t most) {
    Typed& typed = of(state);
    EXPECT_EQ(offset, typed.position);
    const size_t size = std::min(most, typed.longest_pack) / kElement * kElement;
    typed.position +=
        offset < typed.fails_from ? typed.data.copy(static_cast<char*>(to), size, offset) : 0;
    typed.boundaries.insert(typed.position);
    return typed.position - offset;
  }

  static ucs_status_t unpack(void* state, size_t offset, const void* from, size_t size) {
    Typed& typed = of(state);
    EXPECT_EQ(offset, typed.position) << "unpacking goes in order, without duplicates";
    EXPECT_LE(offset + size, typed.data.size());
    typed.data.replace(offset, size, static_cast<const char*>(from), size);
    typed.position += size;
    typed.boundaries.insert(typed.position);
    return typed.position > typed.fails_from ? UCS_ERR_BUFFER_TOO_SMALL : UCS_OK;
  }

  Typed(Layout layout, std::string contents) : data(std::move(contents)) {
    if (layout == Layout::kIov) {
      describe_as_iov();
    } else if (layout == Layout::kGeneric) {
      describe_as_generic();
    }
  }
  ~Typed() { ucp_dt_destroy(datatype); }

  // Entries of uneven length, with empty ones first, last and between.
  void describe_as_iov() {
    for (size_t at = 0, i = 0; at < data.size(); at += iov.back().length, ++i) {
      iov.push_back({&data[at], std::min(data.size() - at, i % 4 * (i * i * i % 9001))});
    }
    iov.push_back({nullptr, 0});
    buffer = iov.data();
    count = iov.size();
    datatype = ucp_dt_make_iov();
  }

  void describe_as_generic() {
    const auto start = [](void* context, auto* /*buffer*/, size_t /*count*/) -> void* {
      ++of(context).starts;
      return context;
    };
    ucp_generic_dt_ops_t ops{.start_pack = start,
                             .start_unpack = start,
                             .packed_size = [](void* state) { return of(state).data.size(); },
                             .pack = pack,
                             .unpack = unpack,
                             .finish = [](void* state) { ++of(state).finishes; }};
    EXPECT_EQ(ucp_dt_create_generic(&ops, this, &datatype), UCS_OK);
    ops = {};  // the library must have copied it
    count = 1;
  }

  [[nodiscard]] ucp_request_param_t param() const {
    return {.op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE, .datatype = datatype};
  }

  std::string data;
  void* buffer = data.data();
  size_t count = data.size() / kElement;
  ucp_datatype_t datatype = ucp_dt_make_contig(kElement);
  std::vector<ucp_dt_iov_t> iov;

  size_t longest_pack = SIZE_MAX;
  size_t fails_from = SIZE_MAX;
  size_t position = 0;
  std::set<size_t> boundaries;
  unsigned starts = 0;
  unsigned finishes = 0;
  std::thread::id owner = std::this_thread::get_id();
};

// Whole elements. The last is more than a receiver asks for at once.
constexpr std::array<size_t, 5> kSizes{0, 120, 24'000, 300'000, 2'400'000};

// A base class, so that the buffers outlive the workers.
struct TypedBuffers {
  std::list<Typed> buffers;
};

class Datatype : private TypedBuffers, public PairTest {
 protected:
  ~Datatype() override {
    for (const Typed& typed : buffers) {
      EXPECT_EQ(typed.finishes, typed.starts);
      EXPECT_EQ(typed.starts, (typed.datatype & UCP_DATATYPE_CLASS_MASK) == UCP_DATATYPE_GENERIC);
    }
  }

  Typed& source(Layout layout, size_t size) {
    return buffers.emplace_back(layout, pattern(size, buffers.size()));
  }
  Typed& sink(Layout layout, size_t size) {
    return buffers.emplace_back(layout, std::string(size, 0));
  }

  Call& send_from(const Typed& typed) {
    Call& call = new_call();
    const ucp_request_param_t param = call.as_send(typed.param());
    return call.started(ucp_tag_send_nbx(link, typed.buffer, typed.count, 1, &param));
  }

  Call& receive_into(const Typed& typed) {
    Call& call = new_call();
    const ucp_request_param_t param = call.as_tag_receive(typed.param());
    return call.started(
        ucp_tag_recv_nbx(receiver.worker, typed.buffer, typed.count, 1, kExact, &param));
  }

  using Outcome = std::pair<ucs_status_t, ucs_status_t>;  // of the send and of the receive
  static constexpr Outcome kBothSucceed{UCS_OK, UCS_OK};

  Outcome transfer(const Typed& from, const Typed& to, bool expected = true) {
    const Call& sent = send_from(from);
    EXPECT_TRUE(expected || arrived(receiver, 1));
    const Call& got = receive_into(to);
    return {wait(sent), wait(got)};
  }
};
ON_EVERY_TRANSPORT(Datatype);

TEST_P(Datatype, EveryPairingCarriesEverySize) {
  for (const Layout sent_as : kLayouts) {
    for (const Layout received_as : kLayouts) {
      for (const size_t size : kSizes) {
        for (const bool expected : {true, false}) {
          SCOPED_TRACE(testing::PrintToString(std::tuple(
              static_cast<int>(sent_as), static_cast<int>(received_as), size, expected)));
          const Typed& from = source(sent_as, size);
          const Typed& to = sink(received_as, size + Typed::kElement);
          ASSERT_EQ(transfer(from, to, expected), kBothSucceed);
          ASSERT_TRUE(to.data == from.data + std::string(Typed::kElement, 0));
        }
      }
    }
  }
}

TEST_P(Datatype, ShortPacksArriveWholeAndAreUnpackedAtTheirOwnBoundaries) {
  for (const size_t size : kSizes) {
    for (const bool expected : {true, false}) {
      Typed& from = source(Layout::kGeneric, size);
      from.longest_pack = size < 1000 ? 50 : 5000;
      const Typed& to = sink(Layout::kGeneric, size);
      ASSERT_EQ(transfer(from, to, expected), kBothSucceed);
      EXPECT_TRUE(to.data == from.data);
      EXPECT_TRUE(std::ranges::includes(from.boundaries, to.boundaries));
    }
  }
}

TEST_P(Datatype, ATruncatedOrCancelledReceiveStillFinishes) {
  for (const size_t size : std::span(kSizes).subspan(1)) {
    for (const Layout layout : kLayouts) {
      EXPECT_EQ(transfer(source(Layout::kGeneric, size), sink(layout, size - Typed::kElement)),
                Outcome(UCS_OK, UCS_ERR_MESSAGE_TRUNCATED));
    }
  }
  const Call& cancelled = receive_into(sink(Layout::kGeneric, 120));
  ucp_request_cancel(receiver.worker, cancelled.request);
  EXPECT_EQ(cancelled.status, UCS_ERR_CANCELED);
}

TEST_P(Datatype, AFailingUnpackFailsOnlyItsReceive) {
  for (const size_t size : std::span(kSizes).subspan(1)) {
    Typed& to = sink(Layout::kGeneric, size);
    to.fails_from = size / 2;
    EXPECT_EQ(transfer(source(Layout::kContiguous, size), to),
              Outcome(UCS_OK, UCS_ERR_BUFFER_TOO_SMALL));
    EXPECT_TRUE(delivers(link, receiver, size));
  }
}

TEST_P(Datatype, APackThatStopsHalfWayFailsBothEndsAndNothingElse) {
  for (const size_t size : std::span(kSizes).subspan(2)) {
    for (const bool expected : {true, false}) {
      Typed& from = source(Layout::kGeneric, size);
      from.fails_from = size / 2;
      const auto [sent, got] = transfer(from, sink(Layout::kContiguous, size), expected);
      EXPECT_EQ(sent, UCS_ERR_INVALID_PARAM);
      EXPECT_TRUE(UCS_STATUS_IS_ERR(got));
      EXPECT_TRUE(log.took("a generic datatype packed 0 bytes"));
      EXPECT_TRUE(delivers(link, receiver, size));
    }
  }
}

#ifndef LACKS_UCP_DT_QUERY
TEST_P(Datatype, QueryGivesThePackedSize) {
  for (const Layout layout : kLayouts) {
    const Typed& typed = source(layout, 24'000);
    ucp_datatype_attr_t attr{.field_mask = UCP_DATATYPE_ATTR_FIELD_PACKED_SIZE |
                                           UCP_DATATYPE_ATTR_FIELD_BUFFER |
                                           UCP_DATATYPE_ATTR_FIELD_COUNT,
                             .buffer = typed.buffer,
                             .count = typed.count};
    EXPECT_EQ(ucp_dt_query(typed.datatype, &attr), UCS_OK);
    EXPECT_EQ(attr.packed_size, typed.data.size());
  }
}
#endif

TEST_P(Datatype, AnUnknownClassIsRefused) {
  const ucp_request_param_t strided{.op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE,
                                    .datatype = UCP_DATATYPE_STRIDED};
  EXPECT_EQ(send(link, "a", 1, strided).status, UCS_ERR_INVALID_PARAM);
  EXPECT_EQ(receive(receiver, 1, 1, kExact, strided).status, UCS_ERR_INVALID_PARAM);
  EXPECT_EQ(log.take("the datatype is not").size(), 2);
}

class DatatypeInFailover : public Datatype {};
ON_EVERY_NETWORK(DatatypeInFailover);

TEST_P(DatatypeInFailover, AReplayNeitherPacksNorUnpacksTwice) {
  through_cuts([&](const Cut& cut) {
    const Typed& from = source(Layout::kGeneric, 3 * kSizes.back());
    const Typed& to = sink(Layout::kGeneric, from.data.size());
    const Call& got = receive_into(to);
    const Call& sent = send_from(from);
    ASSERT_TRUE(progress_until([&] { return to.position > 0; }));
    let_sender_run_ahead();
    cut();
    ASSERT_EQ(Outcome(wait(sent), wait(got)), kBothSucceed);
    ASSERT_TRUE(to.data == from.data);
  });
}

}  // namespace
}  // namespace ucxft::test
