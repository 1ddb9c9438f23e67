// The parser and the builder against bytes that libmlx5 wrote, and the tokens' encoding.
#include "ucxft/mlx5/wqe.h"

#include <endian.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <map>
#include <sstream>
#include <string>

#include "gtest/uct_mlx5/queue/queue_memory.h"
#include "gtest/uct_mlx5/queue/recorder.h"
#include "ucxft/mlx5/send_queue.h"
#include "ucxft/mlx5/token.h"

namespace ucxft::mlx5 {
namespace {

using Words = std::vector<std::string>;

uint64_t to_number(const std::string& word) { return std::stoull(word, nullptr, 0); }

std::vector<std::byte> from_hex(const std::string& hex) {
  std::vector<std::byte> bytes;
  for (size_t i = 0; i < hex.size(); i += 2) {
    bytes.push_back(static_cast<std::byte>(std::stoul(hex.substr(i, 2), nullptr, 16)));
  }
  return bytes;
}

// One block of wqe-vectors.txt, whose header gives the format.
struct Vector {
  [[nodiscard]] bool has(const std::string& key) const { return lines.contains(key); }
  [[nodiscard]] const Words& words(const std::string& key) const { return lines.at(key).front(); }
  [[nodiscard]] uint64_t number(const std::string& key, size_t position = 0) const {
    return has(key) ? to_number(words(key).at(position)) : 0;
  }
  [[nodiscard]] bool has_flag(const std::string& flag) const {
    return std::ranges::count(words("flags"), flag) != 0;
  }

  [[nodiscard]] Opcode opcode() const {
    static const std::map<std::string, Opcode> kOpcodes = {
        {"SEND", Opcode::kSend},
        {"SEND_WITH_IMM", Opcode::kSendImmediate},
        {"RDMA_WRITE", Opcode::kWrite},
        {"RDMA_WRITE_WITH_IMM", Opcode::kWriteImmediate},
        {"RDMA_READ", Opcode::kRead},
        {"ATOMIC_FETCH_AND_ADD", Opcode::kFetchAdd},
        {"ATOMIC_CMP_AND_SWP", Opcode::kCompareSwap}};
    return kOpcodes.at(words("opcode").front());
  }
  [[nodiscard]] PostOptions options() const {
    const int flags = (has_flag("SIGNALED") ? kSignaled : 0) | (has_flag("FENCE") ? kFence : 0) |
                      (has_flag("SOLICITED") ? kSolicited : 0);
    return {static_cast<uint8_t>(flags),
            has("imm") ? std::optional<uint32_t>(number("imm")) : std::nullopt};
  }
  [[nodiscard]] Remote remote() const {
    return {number("remote"), static_cast<uint32_t>(number("remote", 1))};
  }
  [[nodiscard]] std::vector<Sge> sges() const {
    std::vector<Sge> list;
    for (const Words& sge : has("sge") ? lines.at("sge") : std::vector<Words>()) {
      list.push_back({to_number(sge[0]), static_cast<uint32_t>(to_number(sge[1])),
                      static_cast<uint32_t>(to_number(sge[2]))});
    }
    return list;
  }
  [[nodiscard]] std::vector<std::byte> payload() const {
    return from_hex(has("payload") ? words("payload").front() : "");
  }
  [[nodiscard]] WqeIndex index() const { return WqeIndex(number("index")); }
  [[nodiscard]] QueueMemory memory() const {
    QueueMemory memory(number("ring"));
    for (const Words& block : lines.at("bb")) {
      std::ranges::copy(from_hex(block[1] + block[2] + block[3] + block[4]),
                        &memory.at(to_number(block[0]), 0));
    }
    return memory;
  }
  [[nodiscard]] Fault parse(QueueMemory& memory, Wqe& wqe) const {
    return parse_wqe(memory.ring(), number("qpn"), index(), WqeIndex(number("dbrec")), wqe);
  }

  std::map<std::string, std::vector<Words>> lines;
};

std::map<std::string, Vector> read_vectors() {
  std::map<std::string, Vector> vectors;
  std::ifstream file(WQE_VECTORS);
  std::string name;
  for (std::string line; std::getline(file, line);) {
    std::istringstream stream(line.substr(0, line.find('#')));
    std::string key;
    stream >> key;
    if (key == "wqe") {
      stream >> name;
    } else if (!key.empty()) {
      vectors[name].lines[key].emplace_back(std::istream_iterator<std::string>(stream),
                                            std::istream_iterator<std::string>());
    }
  }
  return vectors;
}

std::vector<Sge> list_of(const GatherList& gather) {
  std::vector<Sge> list(gather.size());
  for (uint32_t i = 0; i < gather.size(); ++i) {
    list[i] = gather[i];
  }
  return list;
}

TEST(Parser, ReadsEveryVector) {
  const auto vectors = read_vectors();
  ASSERT_EQ(vectors.size(), 26U);
  for (const auto& [name, vector] : vectors) {
    SCOPED_TRACE(name);
    QueueMemory memory = vector.memory();
    Wqe wqe;
    ASSERT_EQ(vector.parse(memory, wqe), Fault::kNone);
    EXPECT_EQ(wqe.opcode, vector.opcode());
    EXPECT_EQ(wqe.index, vector.index());
    EXPECT_EQ(wqe.blocks, vector.lines.at("bb").size());
    EXPECT_EQ(wqe.flags, vector.options().flags);
    EXPECT_EQ(wqe.immediate, vector.options().immediate);
    EXPECT_EQ(wqe.remote, vector.remote());
    EXPECT_EQ(wqe.swap_or_add, vector.number(vector.has("add") ? "add" : "swap"));
    EXPECT_EQ(wqe.compare, vector.number("compare"));

    std::vector<Sge> sges = vector.sges();
    std::erase_if(sges, [](const Sge& sge) { return sge.length == 0; });
    uint32_t length = 0;
    for (const Sge& sge : sges) {
      length += sge.length;
    }
    EXPECT_EQ(wqe.length, length);
    if (vector.has_flag("INLINE")) {
      ASSERT_TRUE(wqe.gather.empty());
      EXPECT_EQ(payload_of(wqe), vector.payload());
    } else {
      EXPECT_EQ(list_of(wqe.gather), sges);
      EXPECT_EQ(wqe.inline_data[0].size() + wqe.inline_data[1].size(), 0U);
    }
  }
}

ucs_status_t post(SendQueue& queue, const Vector& vector) {
  const std::vector<std::byte> payload = vector.payload();
  const bool is_inline = vector.has_flag("INLINE");
  if (is_send(vector.opcode())) {
    const size_t cut = payload.size() / 3;
    return is_inline ? queue.post_send_inline(Bytes(payload).first(cut),
                                              Bytes(payload).subspan(cut), vector.options())
                     : queue.post_send({}, vector.sges(), vector.options());
  }
  if (is_write(vector.opcode())) {
    return is_inline ? queue.post_write_inline(vector.remote(), payload, vector.options())
                     : queue.post_write(vector.remote(), vector.sges(), vector.options());
  }
  return queue.post_read(vector.remote(), vector.sges(), vector.options().flags);
}

TEST(Builder, WritesTheBytesOfEveryVectorButAtomics) {
  size_t built = 0;
  for (const auto& [name, vector] : read_vectors()) {
    SCOPED_TRACE(name);
    if (is_atomic(vector.opcode())) {
      continue;
    }
    QueueMemory memory(vector.number("ring"));
    Recorder owner;
    SendQueue queue(
        memory.qp(),
        {.qpn = static_cast<uint32_t>(vector.number("qpn")), .first_index = vector.index()}, owner);
    ASSERT_EQ(post(queue, vector), UCS_OK);
    queue.ring_doorbell();
    EXPECT_EQ(memory.bytes, vector.memory().bytes);
    EXPECT_EQ(be32toh(memory.record[1]), vector.number("dbrec"));
    ++built;
  }
  EXPECT_EQ(built, 24U);
}

TEST(Builder, PutsAnInlineHeaderBeforeAListAtEveryPlaceInTheRing) {
  const auto whole = pattern_bytes(400);
  const Bytes header = Bytes(whole).first(100);
  const auto address = reinterpret_cast<uint64_t>(whole.data());
  const std::vector<Sge> list = {{address + 100, 50, 7}, {address + 150, 250, 8}};
  for (uint32_t index = 0; index < 4; ++index) {
    QueueMemory memory(4);
    Recorder owner;
    SendQueue queue(memory.qp(), {.qpn = 5, .first_index = WqeIndex(index)}, owner);
    ASSERT_EQ(queue.post_send(header, list), UCS_OK);
    Wqe wqe;
    ASSERT_EQ(parse_wqe(memory.ring(), 5, WqeIndex(index), queue.producer(), wqe), Fault::kNone);
    EXPECT_EQ(list_of(wqe.gather), list);
    for (const size_t offset : {0, 60, 100, 149, 400}) {
      EXPECT_EQ(payload_of(wqe, offset), std::vector(whole.begin() + offset, whole.end()));
    }
    std::vector<std::byte> part(30);
    EXPECT_EQ(wqe.copy_payload(90, part), part.size());
    EXPECT_EQ(part, std::vector(whole.begin() + 90, whole.begin() + 120));
  }
}

TEST(Builder, WritesANopThatTheParserReads) {
  QueueMemory memory(4);
  Recorder owner;
  SendQueue queue(memory.qp(), {.qpn = 0x101, .first_index = WqeIndex(0x1234)}, owner);
  ASSERT_EQ(queue.post_nop(kSignaled), UCS_OK);
  EXPECT_EQ(std::vector(memory.bytes.begin(), memory.bytes.begin() + kSegmentSize),
            from_hex("00123400000101010000000800000000"));
  Wqe wqe;
  ASSERT_EQ(parse_wqe(memory.ring(), 0x101, queue.last_posted(), queue.producer(), wqe),
            Fault::kNone);
  EXPECT_EQ(wqe.opcode, Opcode::kNop);
  EXPECT_EQ(wqe.blocks, 1U);
}

TEST(Parser, NamesWhatIsWrongWithAMalformedWqe) {
  struct Damage {
    const char* vector;
    uint32_t offset;
    uint8_t value;
    Fault fault;
  };
  const auto vectors = read_vectors();
  for (const Damage& damage :
       std::initializer_list<Damage>{{"send_sge_1", 3, 0x25, Fault::kUnknownOpcode},
                                     {"fetch_add", 0, 0x08, Fault::kUnknownOpcode},
                                     {"send_sge_1", 2, 0x0a, Fault::kWrongIndex},
                                     {"send_sge_1", 6, 0x02, Fault::kWrongQueuePair},
                                     {"send_sge_1", 7, 0, Fault::kMissingSegment},
                                     {"write_sge_1", 7, 1, Fault::kMissingSegment},
                                     {"cmp_swap", 7, 3, Fault::kMissingSegment},
                                     {"cmp_swap", 7, 5, Fault::kExtraSegment},
                                     {"send_sge_3", 7, 5, Fault::kPastProducer},
                                     {"send_inline_44", 19, 45, Fault::kInlineOverrun},
                                     {"send_inline_44", 16, 0xff, Fault::kInlineOverrun},
                                     {"send_sge_3", 32, 0x80, Fault::kMisplacedInline},
                                     {"read_sge_1", 32, 0x80, Fault::kMisplacedInline},
                                     {"send_sge_1", 18, 0, Fault::kEmptyDataSegment},
                                     {"fetch_add", 51, 4, Fault::kBadAtomicSize},
                                     {"send_sge_1", 16, 0x40, Fault::kMessageTooLong}}) {
    const Vector& vector = vectors.at(damage.vector);
    QueueMemory memory = vector.memory();
    memory.at(vector.index().value(), damage.offset) = std::byte{damage.value};
    Wqe wqe;
    EXPECT_EQ(vector.parse(memory, wqe), damage.fault) << damage.vector << " " << damage.offset;
  }
}

TEST(DeliveryCheck, CountsPacketsAcrossThePsnWrap) {
  const PathMtu mtu(1024);
  EXPECT_EQ(mtu.packets(0), 1U);
  EXPECT_EQ(mtu.packets(1024), 1U);
  EXPECT_EQ(mtu.packets(1025), 2U);
  const Psn first(0xfffffe);
  EXPECT_EQ(delivered_packets(first, 4, Psn(0xfffffd)), 0U);
  EXPECT_EQ(delivered_packets(first, 4, first), 0U);
  EXPECT_EQ(delivered_packets(first, 4, Psn(1)), 3U);
  EXPECT_EQ(delivered_packets(first, 4, Psn(9)), 4U);
}

TEST(Token, SurvivesTheWire) {
  const TxToken sent{0xfffffffe, 3};
  TxToken tx;
  ASSERT_EQ(decode(encode(sent), tx), Fault::kNone);
  EXPECT_EQ(tx, sent);
  for (const RxToken& token : {RxToken{Psn(Psn::kMask), MessageCount(UINT32_MAX)},
                               RxToken{Psn(0), {}}, RxToken{std::nullopt, MessageCount(9)}}) {
    RxToken rx{Psn(1), MessageCount(1)};
    ASSERT_EQ(decode(encode(token), rx), Fault::kNone);
    EXPECT_EQ(rx, token);
  }
}

TEST(Token, HasOneEncodingOnEveryHost) {
  const WireToken wire = encode(RxToken{Psn(0), MessageCount(0x0102)});
  EXPECT_EQ(std::vector(wire.begin(), wire.end()), from_hex("520101020000000000000102"));
}

TEST(Token, IsRefusedIfCutDamagedOrOfTheOtherKind) {
  const WireToken wire = encode(RxToken{Psn(0x123456), MessageCount(77)});
  RxToken token;
  EXPECT_EQ(decode(Bytes(wire).first(kTokenSize - 1), token), Fault::kTokenSize);
  EXPECT_EQ(decode(encode(TxToken{}), token), Fault::kTokenKind);
  for (size_t bit = 0; bit < kTokenSize * 8; ++bit) {
    WireToken damaged = wire;
    damaged[bit / 8] ^= std::byte{1} << bit % 8;
    EXPECT_EQ(decode(damaged, token), bit < 16 ? Fault::kTokenKind : Fault::kTokenDamaged);
  }
  WireToken wide_psn = encode(TxToken{Psn::kMask + 1, 0});
  wide_psn[0] = wire[0];
  EXPECT_EQ(decode(wide_psn, token), Fault::kTokenDamaged);
  EXPECT_EQ(token, RxToken{});
}

}  // namespace
}  // namespace ucxft::mlx5
