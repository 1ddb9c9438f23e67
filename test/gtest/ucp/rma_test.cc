// Mapped memory, puts, gets, atomics, fences and flushes.

#include <sys/mman.h>

#include <numeric>

#include "gtest/ucp/fixture.h"

namespace ucxft::test {
namespace {

using Memory = Window::Memory;

// Both sides of each limit between two protocols.
constexpr std::array<size_t, 14> kSizes{0,     1,     8,      221,    8192,   8193,   32768,
                                        32769, 65537, 131072, 131073, 262144, 262145, 1'100'000};
constexpr size_t kLongTransfer = size_t{12} << 20;

std::string bytes_of(uint64_t word) { return {reinterpret_cast<const char*>(&word), sizeof(word)}; }

template <typename Word = uint64_t>
Word word_in(const Call& call) {
  Word word = 0;
  call.data.copy(reinterpret_cast<char*>(&word), sizeof(word));
  return word;
}

class OneSided : public PairTest {
 protected:
  // It fetches if there is a `reply`, which is also what a compare-and-swap stores.
  template <typename Word = uint64_t>
  Call& atomic(ucp_ep_h ep, ucp_atomic_op_t operation, std::type_identity_t<Word> value,
               uint64_t address, ucp_rkey_h key, std::optional<uint64_t> reply = 0) {
    Call& call = new_call(bytes_of(reply.value_or(0)));
    const ucp_request_param_t param =
        call.as_send({.op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE |
                                      (reply ? uint32_t{UCP_OP_ATTR_FIELD_REPLY_BUFFER} : 0),
                      .datatype = ucp_dt_make_contig(sizeof(Word)),
                      .reply_buffer = call.data.data()});
    call.started(ucp_atomic_op_nbx(ep, operation, &value, 1, address, key, &param));
    EXPECT_TRUE(reply || call.done()) << "OSHMEM takes a posted atomic for complete";
    return call;
  }

  Call& add(const Window& window, size_t offset, std::optional<uint64_t> reply = 0) {
    return atomic(link, UCP_ATOMIC_OP_ADD, 1, window.at(offset), window.key, reply);
  }

  // The operation fails, or else the flush that follows it.
  bool fails(const Call& call) {
    const ucs_status_t own = wait(call);
    const ucs_status_t flushed = wait(flush(link));
    return own != UCS_INPROGRESS && flushed != UCS_INPROGRESS &&
           (own != UCS_OK || flushed != UCS_OK);
  }

  // Says that the cause was logged. A card's own complaint comes with it.
  bool named_the_key() {
    log.take("remote access");
    return log.took("stale");
  }
};

class Rma : public OneSided {};
ON_EVERY_TRANSPORT(Rma);

TEST_P(Rma, EveryFormOfMappingGivesMemoryThatAKeyReaches) {
  constexpr size_t kSize = size_t{1} << 16;
  void* reserved = mmap(nullptr, kSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::string own(kSize + 1, 0);
  const std::array<std::pair<unsigned, void*>, 6> forms{
      {{0, &own[1]},
       {UCP_MEM_MAP_NONBLOCK | kMapSymmetricKey, own.data()},
       {kMapLock, own.data()},
       {UCP_MEM_MAP_ALLOCATE, nullptr},
       {UCP_MEM_MAP_ALLOCATE | UCP_MEM_MAP_NONBLOCK, own.data()},  // only a hint
       {UCP_MEM_MAP_ALLOCATE | UCP_MEM_MAP_FIXED, reserved}}};
  for (const auto& [flags, address] : forms) {
    SCOPED_TRACE(flags);
    const ucp_mem_map_params_t params{UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                          UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                          UCP_MEM_MAP_PARAM_FIELD_FLAGS,
                                      address, kSize, flags};
    ucp_mem_h memh = nullptr;
    ASSERT_EQ(ucp_mem_map(receiver.context, &params, &memh), UCS_OK);
    ucp_mem_attr_t attr{UCP_MEM_ATTR_FIELD_ADDRESS | UCP_MEM_ATTR_FIELD_LENGTH |
                        UCP_MEM_ATTR_FIELD_MEM_TYPE};
    ASSERT_EQ(ucp_mem_query(memh, &attr), UCS_OK);
    EXPECT_EQ(attr.address == address, (flags & UCP_MEM_MAP_ALLOCATE) == 0 || address == reserved);
    EXPECT_EQ(std::pair(attr.length, attr.mem_type), std::pair(kSize, UCS_MEMORY_TYPE_HOST));
    ucp_mem_advise_params_t advice{UCP_MEM_ADVISE_PARAM_FIELD_ADDRESS |
                                       UCP_MEM_ADVISE_PARAM_FIELD_LENGTH |
                                       UCP_MEM_ADVISE_PARAM_FIELD_ADVICE,
                                   attr.address, kSize, UCP_MADV_WILLNEED};
    EXPECT_EQ(ucp_mem_advise(receiver.context, memh, &advice), UCS_OK);

    void* packed = nullptr;
    size_t size = 0;
    ucp_rkey_h key = nullptr;
    ASSERT_EQ(ucp_rkey_pack(receiver.context, memh, &packed, &size), UCS_OK);
    ASSERT_EQ(ucp_ep_rkey_unpack(link, packed, &key), UCS_OK);
    ucp_rkey_buffer_release(packed);
    const std::string data = pattern(kSize, flags);
    EXPECT_EQ(ucp_put(link, data.data(), kSize, reinterpret_cast<uintptr_t>(attr.address), key),
              UCS_OK);
    EXPECT_EQ(wait(flush(link)), UCS_OK);
    EXPECT_TRUE(std::string_view(static_cast<char*>(attr.address), kSize) == data);
    ucp_rkey_destroy(key);
    EXPECT_EQ(ucp_mem_unmap(receiver.context, memh), UCS_OK);
  }
  for (const Memory memory : kEachMemory) {
    const Window empty(receiver, link, 0, memory);
    EXPECT_EQ(std::pair(wait(put(link, "", empty, 0)), wait(get(link, 0, empty, 0))),
              std::pair(UCS_OK, UCS_OK));
  }
}

TEST_P(Rma, AKeyGivesAPointerOnlyToMemoryOfThisProcessOrSharedWithIt) {
  for (const Memory memory : kEachMemory) {
    const Window window(receiver, link, 100, memory);
    void* local = nullptr;
    const bool direct = transport() == Transport::kSelf ||
                        (transport() == Transport::kShm && memory == Memory::kAllocated);
    ASSERT_EQ(ucp_rkey_ptr(window.key, window.at(99), &local) == UCS_OK, direct);
    if (direct) {
      *static_cast<char*>(local) = 'x';
      EXPECT_TRUE(window.holds(99, "x"));
    }
    EXPECT_NE(ucp_rkey_ptr(window.key, window.at(0) - 1, &local), UCS_OK);
  }
}

#ifndef LACKS_UCP_MEMH_PACK
TEST_P(Rma, APackedHandleIsAKey) {
  const Window window(receiver, link, 1);
  const ucp_memh_pack_params_t how{};
  const ucp_memh_buffer_release_params_t release{};
  void* packed = nullptr;
  size_t size = 0;
  ucp_rkey_h key = nullptr;
  ASSERT_EQ(ucp_memh_pack(window.memh, &how, &packed, &size), UCS_OK);
  ASSERT_EQ(ucp_ep_rkey_unpack(link, packed, &key), UCS_OK);
  ucp_memh_buffer_release(packed, &release);
  EXPECT_EQ(ucp_put(link, "a", 1, window.at(0), key), UCS_OK);
  EXPECT_EQ(wait(flush(link)), UCS_OK);
  EXPECT_TRUE(window.holds(0, "a"));
  ucp_rkey_destroy(key);
}
#endif

#ifndef LACKS_UCP_RKEY_COMPARE
TEST_P(Rma, KeysHaveAnOrder) {
  const Window one(receiver, link, 8);
  const Window other(receiver, link, 8);
  const auto compare = [&](const Window& left, const Window& right) {
    const ucp_rkey_compare_params_t params{};
    int result = 0;
    EXPECT_EQ(ucp_rkey_compare(sender.worker, left.key, right.key, &params, &result), UCS_OK);
    return result;
  };
  EXPECT_EQ(compare(one, one), 0);
  EXPECT_LT(compare(one, other) * compare(other, one), 0);
}
#endif

TEST_P(Rma, PutsAndGetsOfEverySizeTouchOnlyTheirBytesWhileTheTargetNeverCallsProgress) {
  receiver.away = &receiver != &sender;
  const size_t total = std::accumulate(kSizes.begin(), kSizes.end(), kSizes.size());
  for (const Memory memory : kEachMemory) {
    const Window window(receiver, link, total, memory);
    size_t seed = 0;
    through_cuts([&](const Cut& cut) {
      std::string expected;
      for (const size_t size : kSizes) {
        if (size == 8193) {
          cut();
        }
        expected += put(link, pattern(size, ++seed), window, expected.size()).data + '\0';
      }
      ASSERT_EQ(wait(flush(link)), UCS_OK);
      ASSERT_TRUE(window.holds(0, expected));
    });
    through_cuts([&](const Cut& cut) {
      const std::string source = pattern(total, ++seed);
      source.copy(window.data, total);
      std::vector<const Call*> gets;
      gets.reserve(kSizes.size());
      for (const size_t size : kSizes) {
        if (size == 8193) {
          cut();
        }
        gets.push_back(&get(link, size, window, gets.size()));
      }
      ASSERT_EQ(wait(flush(link)), UCS_OK);
      for (size_t i = 0; i < gets.size(); ++i) {
        EXPECT_TRUE(gets[i]->done()) << "a flush waits for gets";
        EXPECT_TRUE(received(*gets[i], source.substr(i, kSizes[i]))) << kSizes[i];
      }
    });
  }
}

TEST_P(Rma, TheOldCallsCarryEachProtocol) {
  const Window window(receiver, link, 3 * kRendezvous);
  const ucp_send_callback_t ignore = [](void* /*request*/, ucs_status_t /*status*/) {};
  for (const size_t size : kEachProtocol) {
    const std::string data = pattern(3 * size, size);
    std::string back(3 * size, 0);
    EXPECT_EQ(ucp_put(link, data.data(), size, window.at(0), window.key), UCS_OK);
    EXPECT_EQ(wait(ucp_put_nb(link, &data[size], size, window.at(size), window.key, ignore)),
              UCS_OK);
    EXPECT_GE(ucp_put_nbi(link, &data[2 * size], size, window.at(2 * size), window.key), UCS_OK);
    EXPECT_EQ(ucp_worker_fence(sender.worker), UCS_OK);
    EXPECT_EQ(ucp_get(link, back.data(), size, window.at(0), window.key), UCS_OK);
    EXPECT_EQ(wait(ucp_get_nb(link, &back[size], size, window.at(size), window.key, ignore)),
              UCS_OK);
    EXPECT_GE(ucp_get_nbi(link, &back[2 * size], size, window.at(2 * size), window.key), UCS_OK);
    EXPECT_EQ(ucp_worker_flush(sender.worker), UCS_OK);
    EXPECT_TRUE(back == data) << size;
  }
}

TEST_P(Rma, ScatteredBuffersAndListsArrive) {
  const Window window(receiver, link, 2 * kRendezvous);
  for (const size_t size : kEachProtocol) {
    std::string data = pattern(2 * size, size);
    std::string back(2 * size, 0);
    const std::array<ucp_dt_iov_t, 2> from{{{&data[size], size}, {data.data(), size}}};
    std::array<ucp_dt_iov_t, 2> into{{{&back[size], size}, {back.data(), size}}};
    const ucp_request_param_t iov{.op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE,
                                  .datatype = ucp_dt_make_iov()};
    EXPECT_EQ(wait(ucp_put_nbx(link, from.data(), 2, window.at(0), window.key, &iov)), UCS_OK);
    EXPECT_EQ(wait(flush(link)), UCS_OK);
    EXPECT_TRUE(window.holds(size, data.substr(0, size)));
    EXPECT_EQ(wait(ucp_get_nbx(link, into.data(), 2, window.at(0), window.key, &iov)), UCS_OK);
    EXPECT_TRUE(back == data);

#ifndef LACKS_UCP_DT_LOCAL_SGL_T
    const std::array<void*, 2> buffers{data.data(), &data[size]};
    const std::array lengths{size, size};
    const std::array addresses{window.at(0), window.at(size)};
    const std::array keys{window.key, window.key};
    const ucp_dt_local_sgl_t local{UCP_DT_LOCAL_SGL_FIELD_BUFFERS | UCP_DT_LOCAL_SGL_FIELD_LENGTHS,
                                   buffers.data(), lengths.data()};
    const ucp_dt_remote_sgl_t remote{UCP_DT_REMOTE_SGL_FIELD_REMOTE_ADDRS |
                                         UCP_DT_REMOTE_SGL_FIELD_LENGTHS |
                                         UCP_DT_REMOTE_SGL_FIELD_RKEYS,
                                     addresses.data(), lengths.data(), keys.data()};
    ucp_request_param_t lists{.op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE |
                                              UCP_OP_ATTR_FIELD_REMOTE |
                                              UCP_OP_ATTR_FIELD_REMOTE_DATATYPE,
                              .datatype = ucp_dt_make_sgl()};
    lists.remote = &remote;
    lists.remote_datatype = ucp_dt_make_sgl();
    EXPECT_EQ(wait(ucp_put_nbx(link, &local, 2, 0, nullptr, &lists)), UCS_OK);
    EXPECT_EQ(wait(flush(link)), UCS_OK);
    EXPECT_TRUE(window.holds(0, data));
#endif
  }
}

// Each step goes another way, and would overtake the one before it if it could.
TEST_P(Rma, AFenceOrdersEveryKindOfOperationAfterEveryOther) {
  const std::array<Window, 2> windows{Window(receiver, link, kRendezvous, Memory::kAllocated),
                                      Window(receiver, link, kRendezvous, Memory::kUsers)};
  const Window flag(receiver, link, 8, Memory::kAllocated);
  std::mt19937 random(static_cast<unsigned>(GetParam()));
  through_cuts([&](const Cut& cut) {
    std::array<uint64_t, 2> model{windows[0].word(), windows[1].word()};
    std::vector<std::pair<const Call*, uint64_t>> reads;
    for (int step = 0; step < 120; ++step) {
      const size_t which = random() % 2;
      const Window& window = windows[which];
      const size_t size = kEachProtocol[random() % 3];
      if (const unsigned kind = random() % 4; kind == 0) {
        model[which] = word_in(put(link, pattern(size, random()), window, 0));
      } else if (kind == 1) {
        reads.emplace_back(&get(link, size, window, 0), model[which]);
      } else if (kind == 2) {
        reads.emplace_back(&add(window, 0), model[which]++);
      } else {
        add(window, 0, std::nullopt);
        ++model[which];
      }
      ASSERT_EQ(ucp_worker_fence(sender.worker), UCS_OK);
      if (step == 60) {
        ASSERT_EQ(wait(*reads.back().first), UCS_OK);
        cut();
      }
    }
    const std::string last = put(link, pattern(kRendezvous, random()), windows[1], 0).data;
    ASSERT_EQ(ucp_worker_fence(sender.worker), UCS_OK);
    put(link, bytes_of(1), flag, 0);
    ASSERT_TRUE(progress_until([&] { return flag.word().exchange(0) == 1; }));
    EXPECT_TRUE(windows[1].holds(0, last));
    EXPECT_EQ(windows[0].word(), model[0]);
    for (const auto& [call, expected] : reads) {
      ASSERT_EQ(wait(*call), UCS_OK);
      ASSERT_EQ(word_in(*call), expected);
    }
  });
}

// After a lone put and its flush, the next put takes the flush's question along.
TEST_P(Rma, AFlushCoversEveryPutWhateverTheFlushesBeforeItFollowed) {
  const Window window(receiver, link, 8 * 40);
  through_cuts([&](const Cut& cut) {
    const uint64_t first = window.word() + 1;
    for (uint64_t round = first; round < first + 12; ++round) {
      const size_t puts = std::array{1, 1, 2, 1, 1, 40}[(round - first) % 6];
      for (size_t word = 0; word < puts; ++word) {
        put(link, bytes_of(round), window, 8 * word);
        if (word == 0 && round == first + 7) {
          cut();
        }
      }
      ASSERT_EQ(wait(flush(link)), UCS_OK);
      ASSERT_EQ(window.word(8 * (puts - 1)), round);
    }
  });
}

TEST_P(Rma, AnAccessThatTheKeyDoesNotAllowFailsAndTouchesNothing) {
  const Window window(receiver, link, kRendezvous);
  const Window read_only(receiver, link, 8, Memory::kUsers,
                         UCP_MEM_MAP_PROT_LOCAL_READ | UCP_MEM_MAP_PROT_REMOTE_READ);
  const Window write_only(receiver, link, kRendezvous, Memory::kUsers,
                          UCP_MEM_MAP_PROT_LOCAL_WRITE | UCP_MEM_MAP_PROT_REMOTE_WRITE);
  for (const Call* call :
       {&put(link, "ab", window, kRendezvous - 1), &put(link, pattern(kRendezvous), window, 1),
        &get(link, kRendezvous + 1, window, 0), &add(window, kRendezvous),
        &atomic(link, UCP_ATOMIC_OP_ADD, 1, window.at(0) - 8, window.key, std::nullopt)}) {
    EXPECT_EQ(wait(*call), UCS_ERR_INVALID_ADDR);
  }
  EXPECT_EQ(log.take("outside the key's memory").size(), 5);
  for (const Call* call :
       {&put(link, "a", read_only, 0), &add(read_only, 0), &get(link, 1, write_only, 0)}) {
    EXPECT_EQ(wait(*call), UCS_ERR_INVALID_ADDR);
  }
  EXPECT_EQ(log.take("protection").size(), 3);
  EXPECT_EQ(wait(add(window, 4)), UCS_ERR_INVALID_PARAM);
  EXPECT_TRUE(log.took("aligned"));

  EXPECT_TRUE(received(get(link, 8, read_only, 0), bytes_of(0)));
  const Call& allowed = put(link, pattern(kRendezvous), write_only, 0);
  EXPECT_EQ(wait(flush(link)), UCS_OK);
  EXPECT_TRUE(write_only.holds(0, allowed.data));
  EXPECT_TRUE(window.holds(0, std::string(kRendezvous, 0)));
}

TEST_P(Rma, AStaleKeyFailsOnlyItsOwnOperationAndTouchesNothing) {
  const Window good(receiver, link, 8);
  for (const Memory memory : kEachMemory) {
    Window stale(receiver, link, kRendezvous, memory);
    stale.unmap();
    std::string into(kRendezvous, 0);
    for (const size_t size : kEachProtocol) {
      SCOPED_TRACE(size);
      const Call& bad = put(link, pattern(size), stale, 0);
      put(link, bytes_of(size), good, 0);
      EXPECT_TRUE(fails(bad) && named_the_key());
      EXPECT_EQ(good.word(), size);
      EXPECT_TRUE(UCS_STATUS_IS_ERR(wait(get(link, size, stale, 0))));
      EXPECT_TRUE(named_the_key());
      // With no request to fail, the flush has to tell.
      EXPECT_TRUE(ucp_get_nbi(link, into.data(), size, stale.at(0), stale.key) < 0 ||
                  wait(flush(link)) < 0);
      EXPECT_TRUE(named_the_key());
    }
    EXPECT_TRUE(fails(add(stale, 0)) && named_the_key());
    EXPECT_TRUE(fails(add(stale, 0, std::nullopt)) && named_the_key());
    EXPECT_TRUE(memory == Memory::kAllocated || stale.holds(0, std::string(kRendezvous, 0)));
  }
  EXPECT_EQ(wait(flush(link)), UCS_OK);
  EXPECT_TRUE(delivers(link, receiver) && link.errors.empty());
}

TEST_P(Rma, MemoryThatIsUnmappedUnderATransferIsWrittenNoMore) {
  for (const Memory memory : kEachMemory) {
    for (const bool puts : {true, false}) {
      // The card would send from pages that are gone. A real one pins them; the model cannot.
      if (!puts && memory == Memory::kAllocated && transport() >= Transport::kCardSw) {
        continue;
      }
      Window window(receiver, link, kLongTransfer, memory);
      const Call& call =
          puts ? put(link, pattern(kLongTransfer), window, 0) : get(link, kLongTransfer, window, 0);
      ASSERT_TRUE(progress_until([&] { return !puts || window.word() != 0; }));
      progress();
      window.unmap();
      const std::string left(window.data, memory == Memory::kUsers ? kLongTransfer : 0);
      const bool failed = fails(call);
      EXPECT_EQ(named_the_key(), failed);
      EXPECT_TRUE(call.done() && window.holds(0, left));
    }
  }
  EXPECT_TRUE(delivers(link, receiver, kRendezvous) && link.errors.empty());
}

TEST_P(Rma, AnOperationThatWaitsItsTurnSeesItsKeyGoStale) {
  Window window(receiver, link, 8);
  sender.away = receiver.away = true;
  const Call* waiting = nullptr;
  for (int i = 0; i < 10'000 && (waiting == nullptr || waiting->done()); ++i) {
    send(link, pattern(8000), 1);
    window.word() = 0;
    waiting = &get(link, 8, window, 0);
  }
  ASSERT_FALSE(waiting->done());
  const Call& late = put(link, bytes_of(1), window, 0);
  window.unmap();
  const uint64_t left = window.word();
  sender.away = receiver.away = false;
  EXPECT_EQ(fails(late), left == 0);
  EXPECT_EQ(window.word(), left);
  named_the_key();
}

class Atomics : public OneSided {
 protected:
  template <typename Word>
  void try_every_operation(const Window& window) {
    const std::array<std::pair<ucp_atomic_op_t, std::function<Word(Word, Word)>>, 5> operations{
        {{UCP_ATOMIC_OP_ADD, std::plus()},
         {UCP_ATOMIC_OP_AND, std::bit_and()},
         {UCP_ATOMIC_OP_OR, std::bit_or()},
         {UCP_ATOMIC_OP_XOR, std::bit_xor()},
         {UCP_ATOMIC_OP_SWAP, [](Word /*old*/, Word value) { return value; }}}};
    constexpr std::array kPosted{UCP_ATOMIC_POST_OP_ADD, UCP_ATOMIC_POST_OP_AND,
                                 UCP_ATOMIC_POST_OP_OR, UCP_ATOMIC_POST_OP_XOR};
    constexpr std::array kFetching{UCP_ATOMIC_FETCH_OP_FADD, UCP_ATOMIC_FETCH_OP_FAND,
                                   UCP_ATOMIC_FETCH_OP_FOR, UCP_ATOMIC_FETCH_OP_FXOR,
                                   UCP_ATOMIC_FETCH_OP_SWAP};
    constexpr auto kOld = static_cast<Word>(0xf0f0'1234'f0f0'5678);
    constexpr auto kValue = static_cast<Word>(0x3c3c'ffff'3c3c'0001);
    const uint64_t address = window.at(8);
    const std::span words(reinterpret_cast<Word*>(window.data + 8) - 1, 3);
    const auto expect = [&](Word result, const std::function<Word()>& fetch) {
      std::ranges::fill(words, kOld);
      EXPECT_EQ(fetch(), kOld);
      EXPECT_EQ(wait(flush(link)), UCS_OK);
      EXPECT_TRUE(std::ranges::equal(words, std::array{kOld, result, kOld}));
    };
    const auto fetch = [&](ucp_atomic_op_t operation, Word value) {
      const Call& call = atomic<Word>(link, operation, value, address, window.key, kValue);
      EXPECT_EQ(wait(call), UCS_OK);
      return word_in<Word>(call);
    };
    const auto fetch_nb = [&](ucp_atomic_fetch_op_t operation, Word value) {
      Word reply = kValue;
      EXPECT_EQ(wait(ucp_atomic_fetch_nb(link, operation, value, &reply, sizeof(Word), address,
                                         window.key, nullptr)),
                UCS_OK);
      return reply;
    };
    for (size_t i = 0; i < operations.size(); ++i) {
      SCOPED_TRACE(i);
      const Word result = operations[i].second(kOld, kValue);
      expect(result, [&] { return fetch(operations[i].first, kValue); });
      expect(result, [&] { return fetch_nb(kFetching[i], kValue); });
      if (i < kPosted.size()) {
        expect(result, [&] {
          return atomic<Word>(link, operations[i].first, kValue, address, window.key, std::nullopt),
                 kOld;
        });
        expect(result, [&] {
          return ucp_atomic_post(link, kPosted[i], kValue, sizeof(Word), address, window.key), kOld;
        });
      }
    }
    for (const Word compared : {kOld, kValue}) {
      const Word result = compared == kOld ? kValue : kOld;
      expect(result, [&] { return fetch(UCP_ATOMIC_OP_CSWAP, compared); });
      expect(result, [&] { return fetch_nb(UCP_ATOMIC_FETCH_OP_CSWAP, compared); });
    }
  }

  template <typename Word>
  void try_blocking_calls(auto post_add, auto fetch_add, auto swap, auto compare_swap) {
    const Window window(receiver, link, 8);
    std::array<Word, 3> old{};
    EXPECT_EQ(post_add(link, 5, window.at(0), window.key), UCS_OK);
    EXPECT_EQ(fetch_add(link, 2, window.at(0), window.key, old.data()), UCS_OK);
    EXPECT_EQ(swap(link, 9, window.at(0), window.key, &old[1]), UCS_OK);
    EXPECT_EQ(compare_swap(link, 9, 11, window.at(0), window.key, &old[2]), UCS_OK);
    EXPECT_EQ(old, (std::array<Word, 3>{5, 7, 9}));
    EXPECT_EQ(window.word(), 11);
  }

  // Fetches and adds over each endpoint in turn, and expects every value once.
  void count_over(Window& window, std::initializer_list<ucp_ep_h> endpoints) {
    std::map<ucp_ep_h, ucp_rkey_h> keys;
    for (ucp_ep_h ep : endpoints) {
      keys[ep] = window.key_for(ep);
    }
    through_cuts([&](const Cut& cut) {
      window.word(0) = window.word(8) = 0;
      std::vector<const Call*> fetches;
      for (int i = 0; i < 200; ++i) {
        for (const auto& [ep, key] : keys) {
          fetches.push_back(&atomic(ep, UCP_ATOMIC_OP_ADD, 1, window.at(0), key));
          atomic(ep, UCP_ATOMIC_OP_ADD, 1, window.at(8), key, std::nullopt);
        }
        i == 100 ? cut() : i % 8 == 0 ? progress() : void();
      }
      std::vector<int> seen(fetches.size());
      for (const Call* call : fetches) {
        ASSERT_EQ(wait(*call), UCS_OK);
        ASSERT_EQ(++seen.at(word_in(*call)), 1);
      }
      for (ucp_ep_h ep : endpoints) {
        ASSERT_EQ(wait(flush(ep)), UCS_OK);
      }
      EXPECT_EQ(window.word(0), fetches.size());
      EXPECT_EQ(window.word(8), fetches.size());
    });
  }
};
ON_EVERY_TRANSPORT(Atomics);

TEST_P(Atomics, EveryOperationOfBothWidthsChangesOnlyItsWord) {
  for (const Memory memory : kEachMemory) {
    const Window window(receiver, link, 24, memory);
    try_every_operation<uint32_t>(window);
    try_every_operation<uint64_t>(window);
  }
  try_blocking_calls<uint32_t>(ucp_atomic_add32, ucp_atomic_fadd32, ucp_atomic_swap32,
                               ucp_atomic_cswap32);
  try_blocking_calls<uint64_t>(ucp_atomic_add64, ucp_atomic_fadd64, ucp_atomic_swap64,
                               ucp_atomic_cswap64);
}

TEST_P(Atomics, EachRunsOnceWhileTheTargetNeverCallsProgress) {
  receiver.away = &receiver != &sender;
  Window window(receiver, link, 16);
  count_over(window, {link, sender.connect(receiver)});
}

class CoherentAtomics : public Atomics {};
ON_EVERY_NETWORK(CoherentAtomics);

TEST_P(CoherentAtomics, PeersOnSharedMemoryAndOnTheNetworkCountOnOneWord) {
  Node& target = add_node({{{"TLS", on_card() ? "sm,rc" : "sm,tcp"}}});
  target.away = true;
  Link& near = add_node({{{"TLS", "sm"}}}).connect(target);
  Window window(target, near, 16, Memory::kAllocated);
  void* mapped = nullptr;
  ASSERT_EQ(ucp_rkey_ptr(window.key, window.at(0), &mapped), UCS_OK);
  count_over(window, {near, sender.connect(target)});
}

class LostAcknowledgement : public OneSided {};
ON_EVERY_NETWORK(LostAcknowledgement);

TEST_P(LostAcknowledgement, NeverMakesAPutOverwriteWhatTheTargetHasReset) {
  const Window window(receiver, link, kRendezvous + 8);
  for (const size_t size : {size_t{8}, size_t{100'000}}) {
    through_cuts([&](const Cut& cut) {
      ASSERT_TRUE(delivers(link, receiver));
      progress_a_while();
      if (on_card()) {
        testbed::deafen();
      }
      const Call& flag = put(link, pattern(size), window, 0);
      // A lane that was just coming back may need control messages first.
      const auto patience = std::chrono::steady_clock::now() + std::chrono::milliseconds(200);
      ASSERT_TRUE(progress_until([&] {
        if (std::chrono::steady_clock::now() > patience) {
          heal();
        }
        return window.holds(0, flag.data);
      }));
      std::memset(window.data, 0, kRendezvous + 8);
      cut();
      put(link, bytes_of(1), window, kRendezvous);
      heal();
      cut();
      ASSERT_EQ(wait(flush(link)), UCS_OK);
      EXPECT_EQ(wait(flag), UCS_OK);
      EXPECT_TRUE(window.holds(0, std::string(kRendezvous, 0) + bytes_of(1)));
    });
  }
}

TEST_P(LostAcknowledgement, AHalfDeliveredPutResumesAfterWhatArrived) {
  const Window window(receiver, link, kLongTransfer);
  through_cuts([&](const Cut& cut) {
    window.word() = 0;
    const Call& call = put(link, pattern(kLongTransfer, window.data[8]), window, 0);
    ASSERT_TRUE(progress_until([&] { return window.word() == word_in(call); }));
    window.word() = 0;
    let_sender_run_ahead();
    cut();
    ASSERT_EQ(wait(flush(link)), UCS_OK);
    EXPECT_TRUE(window.holds(0, bytes_of(0) + call.data.substr(8)));
  });
}

}  // namespace
}  // namespace ucxft::test
