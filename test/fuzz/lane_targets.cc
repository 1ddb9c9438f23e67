// What lanes parse: TCP records, tokens, and a send queue's WQEs.

#include <sys/socket.h>
#include <unistd.h>

#include <deque>
#include <vector>

#include "fuzz/fuzz.h"
#include "gtest/uct_mlx5/queue/queue_memory.h"
#include "uct_tcp/lane.h"
#include "ucxft/mlx5/send_queue.h"

namespace ucxft::fuzz {
namespace {

const std::vector<std::byte> kFiller(size_t{1} << 16);

// The sanitizer then checks that all of it can be read.
void touch(Bytes bytes) {
  static std::vector<std::byte> sink;
  sink.assign(bytes.begin(), bytes.end());
}

class Owner final : public LaneOwner {
 public:
  void on_frame(Bytes frame) override {
    check(!frame.empty() && frame.size() <= kMaxFrame);
    touch(frame);
  }
  std::byte* bulk_target(const BulkHeader& header) override {
    if (target_.size() != header.length) {
      target_ = std::vector<std::byte>(header.length);
    }
    return header.transfer % 2 == 0 ? target_.data() : nullptr;
  }
  void on_bulk_placed(const BulkHeader& header) override { check(header.length > 0); }
  void on_lane_event() override {}

 private:
  std::vector<std::byte> target_;
};

struct Bulk final : Completion {
  explicit Bulk(size_t size) : length(size) {}

  void complete(ucs_status_t /*status*/) override { ++heard; }
  void reissue(size_t delivered) override {
    check(delivered < length);
    ++heard;
  }

  size_t length;
  unsigned heard = 0;
};

std::vector<std::byte> make_record(Input& input, uint32_t acknowledged) {
  using Kind = RecordHeader::Kind;
  const auto kind = static_cast<Kind>(1 + input.below(3));
  const BulkHeader bulk{input.next(), 0, 1 + input.below(3000)};
  const Bytes body = kind == Kind::kFrame  ? Bytes(kFiller).first(1 + input.below(kMaxFrame))
                     : kind == Kind::kBulk ? bytes_of(bulk)
                                           : Bytes();
  const RecordHeader header{kind, static_cast<uint16_t>(body.size()), acknowledged};
  std::vector<std::byte> record(sizeof(header) + body.size() +
                                (kind == Kind::kBulk ? bulk.length : 0));
  copy_bytes(copy_bytes(record.data(), bytes_of(header)), body);
  if (input.below(4) == 0) {
    input.damage(MutableBytes(record).first(std::min<size_t>(record.size(), 32)));
  }
  return record;
}

void play_records(Input& input, tcp::Lane& lane, Poller& poller, int far_end,
                  std::deque<Bulk>& bulks) {
  std::vector<uint64_t> boundaries{0};
  for (int step = 0; step < 32 && !input.empty(); ++step) {
    if (const size_t action = input.below(4); action == 0) {
      if (lane.send(Bytes(kFiller).first(1 + input.below(300)), {}, false)) {
        boundaries.push_back(lane.progress().sent);
      }
    } else if (action == 1) {
      Bulk& bulk = bulks.emplace_back(1 + input.below(kFiller.size()));
      if (!lane.send_bulk({0, 0, bulk.length}, kFiller.data(), nullptr, bulk)) {
        bulks.pop_back();
      }
    } else {
      const uint64_t position =
          std::max(lane.progress().acknowledged, boundaries[input.below(boundaries.size())]);
      const std::vector<std::byte> record = make_record(input, position);
      const size_t cut = input.below(record.size());
      for (const Bytes part : {Bytes(record).first(cut), Bytes(record).subspan(cut)}) {
        send(far_end, part.data(), part.size(), MSG_NOSIGNAL);
        poller.poll_all();
      }
    }
  }
  lane.invalidate();
  RxToken token{};
  copy_bytes(token.data(), bytes_of(boundaries[input.below(boundaries.size())]));
  if (input.below(2) == 0) {
    input.damage(MutableBytes(token).first(16));
  }
  unsigned reported = 0;
  const ucs_status_t status = lane.purge(token, [&](const Operation& operation) {
    ++reported;
    operation.completion != nullptr ? operation.completion->reissue(operation.delivered)
                                    : touch(operation.data);
    return UCS_OK;
  });
  check(status == UCS_OK || reported == 0);
}

class Contexts final : public mlx5::CompletionHandler {
 public:
  void* make() { return &heard_.emplace_back(); }
  void take_back() { heard_.pop_back(); }
  void on_complete(void* context, ucs_status_t /*status*/) override {
    ++*static_cast<unsigned*>(context);
    ++total;
  }
  [[nodiscard]] bool each_heard_once() const {
    return std::ranges::all_of(heard_, [](unsigned times) { return times == 1; });
  }

  unsigned total = 0;

 private:
  std::deque<unsigned> heard_;
};

ucs_status_t post_any(Input& input, mlx5::SendQueue& queue) {
  const Bytes inlined = Bytes(kFiller).first(input.below(200));
  const std::array<mlx5::Sge, 2> list{{{1, input.next<uint16_t>(), 1}, {2, input.next(), 2}}};
  const mlx5::PostOptions options{.immediate =
                                      input.below(2) == 0 ? std::optional(1U) : std::nullopt};
  switch (input.below(6)) {
    case 0:
      return queue.post_send_inline(inlined, {}, options);
    case 1:
      return queue.post_send(inlined, list, options);
    case 2:
      return queue.post_write_inline({3, 3}, inlined, options);
    case 3:
      return queue.post_write({3, 3}, list, options);
    case 4:
      return queue.post_read({3, 3}, list);
    default:
      return queue.post_nop();
  }
}

void check_wqe(const mlx5::Wqe& wqe) {
  uint64_t length = 0;
  for (const Bytes piece : wqe.inline_data) {
    touch(piece);
    length += piece.size();
  }
  for (uint32_t i = 0; i < wqe.gather.size(); ++i) {
    length += wqe.gather[i].length;
  }
  check(length == wqe.length);
}

template <typename Token>
void decode_and_encode(Bytes wire) {
  Token token;
  if (decode(wire, token) == mlx5::Fault::kNone) {
    check(std::ranges::equal(encode(token), wire));
  } else {
    check(token == Token());
  }
}

}  // namespace

void tcp_records(Input& input) {
  static const tcp::Interface interface{"fuzz"};
  static Poller poller;
  static Traffic traffic;
  static tcp::LaneGroup group{interface, poller, traffic};
  std::array<int, 2> ends{};
  check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
  const FileDescriptor far_end(ends[1]);
  Owner owner;
  std::deque<Bulk> bulks;
  {
    tcp::Lane lane(group, {.leader = true}, owner);
    lane.adopt({}, FileDescriptor(ends[0]));
    check(lane.state() == Lane::State::kConnected);
    play_records(input, lane, poller, far_end.get(), bulks);
  }
  check(std::ranges::all_of(bulks, [](const Bulk& bulk) { return bulk.heard == 1; }));
}

void tokens(Input& input) {
  const auto [first, second] = input.next<std::array<uint32_t, 2>>();
  mlx5::WireToken made = input.below(2) == 0
                             ? encode(mlx5::TxToken{first, second})
                             : encode(mlx5::RxToken{mlx5::Psn(first), mlx5::MessageCount(second)});
  for (size_t times = input.below(3); times > 0; --times) {
    input.damage(made);
  }
  for (const Bytes wire : {Bytes(made), input.bytes(input.below(16))}) {
    decode_and_encode<mlx5::TxToken>(wire);
    decode_and_encode<mlx5::RxToken>(wire);
  }
}

void wqes(Input& input) {
  using namespace mlx5;
  QueueMemory memory(4 << input.below(4));
  Contexts contexts;
  const SendQueueConfig config{.qpn = 5,
                               .mtu = PathMtu(256 << input.below(5)),
                               .first_psn = Psn(input.next<uint32_t>()),
                               .first_index = WqeIndex(input.next<uint16_t>()),
                               .is_bare_grant = is_empty_send_with_immediate};
  SendQueue queue(memory.qp(), config, contexts);
  std::vector<mlx5::RxToken> honest{{queue.next_psn(), queue.messages_sent()}};
  for (size_t posts = input.below(16); posts > 0 && post_any(input, queue) == UCS_OK; --posts) {
    honest.push_back({queue.next_psn(), queue.messages_sent()});
    const uint8_t extras = input.next();
    if ((extras & 1) != 0) {
      queue.attach(contexts.make());
    }
    if ((extras & 6) == 0 && queue.attach_flush(contexts.make()) != UCS_INPROGRESS) {
      contexts.take_back();
    }
    if (extras >= 224) {
      check(queue.retire(queue.last_posted()) == UCS_OK);
    }
  }
  for (size_t times = input.below(4); times > 0; --times) {
    input.damage(std::span(&memory.at(queue.consumer().value() + input.below(8), 0), kBlockSize));
  }
  if (Wqe wqe; parse_wqe(memory.ring(), config.qpn, queue.consumer(),
                         WqeIndex(input.next<uint16_t>()), wqe) == Fault::kNone) {
    check_wqe(wqe);
  }

  mlx5::RxToken token = honest[input.below(honest.size())];
  const uint8_t lie = input.next();
  *token.next_psn += (lie & 3) == 0 ? input.next<uint16_t>() : 0;
  token.messages += (lie & 12) == 0 ? input.next() : 0;
  token.next_psn = (lie & 48) == 0 ? std::nullopt : token.next_psn;
  const unsigned before = contexts.total;
  unsigned reported = 0;
  static_cast<void>(queue.purge(token, [&](const mlx5::Operation& operation) {
    check_wqe(operation.wqe);
    check(operation.delivered_bytes == 0 || operation.delivered_bytes < operation.wqe.length);
    ++reported;
    if (input.below(4) == 0) {
      return UCS_ERR_NO_MEMORY;
    }
    if (operation.context != nullptr) {
      contexts.on_complete(operation.context, UCS_OK);
    }
    return UCS_OK;
  }));
  if (queue.fault() != Fault::kNone) {
    check(reported == 0 && contexts.total == before);
    queue.abandon(UCS_ERR_CANCELED);
  }
  check(queue.idle() && contexts.each_heard_once());
}

}  // namespace ucxft::fuzz
