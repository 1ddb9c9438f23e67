// What a worker parses. Two real workers run every kind of operation, and the script damages what
// passes between them. No memory may be misused, and every request must end once.

#include "fuzz/fuzz.h"
#include "fuzz/wire.h"
#include "ucp/api/entry.h"
#include "ucp/connection.h"
#include "ucp/keeper.h"

namespace ucxft::fuzz {
namespace {

using api::object;

constexpr size_t kWindowSize = 60'000;
constexpr std::array<size_t, 8> kSizes{0, 1, 8, 300, 8192, 9000, 20'001, kWindowSize};

// Exactly as long as it says, so that the sanitizer sees any access beyond it.
using Block = std::vector<std::byte>;

ucp_context_h make_context(const char* transports) {
  Config config(nullptr, nullptr);
  config.modify("TLS", transports);
  config.modify("MAX_UNEXPECTED", "64k");
  const ucp_params_t params{.field_mask = UCP_PARAM_FIELD_FEATURES,
                            .features = UCP_FEATURE_TAG | UCP_FEATURE_RMA | UCP_FEATURE_AMO32 |
                                        UCP_FEATURE_AMO64 | UCP_FEATURE_AM | UCP_FEATURE_STREAM};
  ucp_context_h context = nullptr;
  check(ucp_init(&params, reinterpret_cast<ucp_config_t*>(&config), &context) == UCS_OK);
  return context;
}

ucp_worker_h make_worker(ucp_context_h context) {
  const ucp_worker_params_t params{};
  ucp_worker_h worker = nullptr;
  check(ucp_worker_create(context, &params, &worker) == UCS_OK);
  return worker;
}

// What outlives the inputs.
struct Stage {
  static Stage& instance() {
    static Stage stage;
    return stage;
  }

  Stage() {
    for (size_t side = 0; side < 2; ++side) {
      contexts[side] = make_context("self");
      for (size_t i = 0; i < wires.size(); ++i) {
        object(contexts[side]).devices.push_back(std::make_unique<WireDevice>(wires[i], side, i));
      }
    }
  }

  ~Stage() {
    ucp_worker_destroy(bystander);
    for (ucp_context_h context : {contexts[0], contexts[1], real}) {
      ucp_cleanup(context);
    }
  }

  std::array<Wire, 2> wires;
  ucp_context_h real = make_context("tcp,sm");
  std::array<ucp_context_h, 2> contexts{};
  // It has real rails, and never sends. It also keeps the keeper's thread from ending.
  ucp_worker_h bystander = make_worker(real);
};

struct Operation {
  Block data;
  std::array<ucp_dt_iov_t, 2> halves{};
  void* request = nullptr;
  bool may_wait = false;  // a tag receive that nothing matches
  unsigned callbacks = 0;
};

struct Side {
  ucp_context_h context = nullptr;
  ucp_worker_h worker = nullptr;
  ucp_ep_h ep = nullptr;
  Block window = Block(kWindowSize);
  ucp_mem_h memh = nullptr;
  ucp_rkey_h key = nullptr;  // to the other's window
  std::vector<void*> kept;   // active messages
  ucs_status_t handler_returns = UCS_INPROGRESS;
};

class Pair {
 public:
  explicit Pair(Input& input) : input_(input) {
    for (size_t i = 0; i < 2; ++i) {
      set_up(sides_[i], stage_.contexts[i]);
    }
    for (Side& side : sides_) {
      connect(side);
      check(unpack_key(side, packed_key(other(side))));
    }
    for (Wire& wire : stage_.wires) {
      wire.tamper = [this](Packet& packet) { return tamper(packet); };
    }
  }
  Pair(const Pair&) = delete;
  Pair& operator=(const Pair&) = delete;

  ~Pair() {
    for (Wire& wire : stage_.wires) {
      wire = {};
    }
    for (Side& side : sides_) {
      object(side.worker).for_each_peer([](Peer& peer) {
        peer.connect();
        if (peer.connection() != nullptr) {
          peer.connection()->fail_later(UCS_ERR_CANCELED, "the input has ended");
        }
      });
    }
    settle();
    for (const Operation& operation : operations_) {
      check(operation.callbacks == (operation.request != nullptr ? 1 : 0) ||
            (operation.may_wait && operation.callbacks == 0));
    }
    for (Side& side : sides_) {
      ucp_rkey_destroy(side.key);
      ucp_worker_destroy(side.worker);
      check(ucp_mem_unmap(side.context, side.memh) == UCS_OK);
    }
    for (Wire& wire : stage_.wires) {
      wire = {};
    }
  }

  void play(std::optional<Packet::Kind> damaged) {
    if (input_.below(4) != 3) {
      object(sides_[0].ep).peer->connect();
      settle();
    }
    damaged_ = damaged;
    for (int step = 0; step < 48 && !input_.empty(); ++step) {
      const uint8_t choice = input_.next();
      act(sides_[choice % 2], choice / 2 % 22);
    }
    settle();
  }

  void damage_key() {
    Block packed = packed_key(sides_[1]);
    const size_t size = packed.size();
    packed.resize(1024);  // a key has no length, but this is the most
    for (size_t times = 1 + input_.below(3); times > 0; --times) {
      input_.damage(MutableBytes(packed).first(size + 8));
    }
    std::ignore = unpack_key(sides_[0], packed);
  }

 private:
  Side& other(const Side& side) { return sides_[&side == sides_.data() ? 1 : 0]; }

  static void set_up(Side& side, ucp_context_h context) {
    side.context = context;
    side.worker = make_worker(context);
    // An input must do the same each time.
    Keeper::instance().remove(object(side.worker));
    const ucp_mem_map_params_t memory{
        UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH, side.window.data(),
        kWindowSize};
    check(ucp_mem_map(context, &memory, &side.memh) == UCS_OK);
    const ucp_am_handler_param_t handler{
        UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
            UCP_AM_HANDLER_PARAM_FIELD_ARG,
        0, 0,
        [](void* argument, const void* header, size_t size, void* data, size_t /*length*/,
           const ucp_am_recv_param_t* /*param*/) {
          Side& self = *static_cast<Side*>(argument);
          copy_bytes(self.window.data(), {static_cast<const std::byte*>(header), size});
          if (self.handler_returns == UCS_INPROGRESS) {
            self.kept.push_back(data);
          }
          return self.handler_returns;
        },
        &side};
    check(ucp_worker_set_am_recv_handler(side.worker, &handler) == UCS_OK);
  }

  void connect(Side& side) {
    const Block address = object(other(side).worker).address().pack();
    const ucp_ep_params_t params{UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                 reinterpret_cast<const ucp_address_t*>(address.data())};
    check(ucp_ep_create(side.worker, &params, &side.ep) == UCS_OK);
  }

  static Block packed_key(const Side& side) {
    return rma::RemoteKey::pack(*reinterpret_cast<rma::Region*>(side.memh));
  }

  [[nodiscard]] static bool unpack_key(Side& side, const Block& packed) {
    ucp_rkey_h key = nullptr;
    if (ucp_ep_rkey_unpack(side.ep, packed.data(), &key) != UCS_OK) {
      return false;
    }
    ucp_rkey_destroy(std::exchange(side.key, key));
    return true;
  }

  unsigned tamper(Packet& packet) {
    const bool is_control = packet.kind == Packet::Kind::kControl;
    if (!damaged_ || is_control != (damaged_ == Packet::Kind::kControl) || input_.empty()) {
      return 1;
    }
    Block& bytes = packet.bytes;
    switch (input_.below(32)) {
      case 1:
        return 0;
      case 2:
        return 2;
      case 3:
        bytes = Block(bytes.begin(), bytes.begin() + input_.below(bytes.size()));
        break;
      case 4:
        // Where the type is.
        bytes.at(is_control ? sizeof(Envelope) : 0) = static_cast<std::byte>(input_.below(32));
        break;
      case 5:
        input_.damage(bytes);
        break;
      case 6:
      case 7:
        input_.damage(MutableBytes(bytes).first(std::min<size_t>(bytes.size(), 64)));
        break;
      default:
        break;
    }
    return 1;
  }

  // A frame with values that mean something to its receiver, which chance would not find.
  void forge_frame(Side& to) {
    Peer& peer = *object(to.ep).peer;
    std::vector<uint64_t> ids;
    peer.exchanges().for_each([&](const Exchange& exchange) { ids.push_back(exchange.id()); });
    const auto any_id = [&] { return ids.empty() ? 1 : ids[input_.below(ids.size())]; };
    const auto any_size = [&] {
      return input_.below(8) == 7 ? UINT64_MAX : kSizes[input_.below(8)];
    };
    // Mostly one that has this header.
    const auto type = [&](std::initializer_list<FrameType> usual) {
      return input_.below(4) == 3 ? static_cast<FrameType>(input_.below(32))
                                  : usual.begin()[input_.below(usual.size())];
    };
    using enum FrameType;
    const uint64_t region = reinterpret_cast<rma::Region*>(to.memh)->id();
    const uint64_t address = reinterpret_cast<uintptr_t>(to.window.data()) + any_size();
    Block frame;
    const auto append = [&](const auto& part) {
      std::ranges::copy(bytes_of(part), std::back_inserter(frame));
    };
    switch (input_.below(5)) {
      case 0:
        append(ExchangeHeader{type({kReceipt, kWithdraw, kFlush}), any_id(),
                              static_cast<int8_t>(-input_.below(4))});
        break;
      case 1:
        append(RangeHeader{type({kPush, kStream}), any_id(), any_id(), any_size(), any_size()});
        break;
      case 2:
        append(GetHeader{type({kGet, kGetBulk, kPut}), region, address, any_size(), any_id(),
                         any_size()});
        break;
      case 3:
        append(TagHeader{type({kTagOffer, kTagFirst}), input_.below(2)});
        append(Offer{any_id(), any_size(), any_size()});
        break;
      default:
        append(
            PieceHeader{type({kReply, kFragment, kMore, kStreamData, kClose, kBatch}), any_id()});
        frame.resize(frame.size() + kSizes[input_.below(5)]);
    }
    stage_.wires[input_.below(2)].to[&to - sides_.data()].push_front(
        {Packet::Kind::kFrame, Block(frame)});
  }

  void settle() {
    for (int round = 0;
         round < 200 && ucp_worker_progress(sides_[0].worker) +
                                ucp_worker_progress(sides_[1].worker) + (round < 3 ? 1 : 0) >
                            0;
         ++round) {
    }
  }

  void act(Side& side, unsigned action) {
    switch (action) {
      case 0:
        return settle();
      case 1:
        object(side.worker).keep();
        return;
      case 2:
        side.handler_returns =
            std::array{UCS_OK, UCS_INPROGRESS, UCS_ERR_REJECTED}[input_.below(3)];
        return;
      case 3:
        check(ucp_worker_fence(side.worker) == UCS_OK);
        return;
      case 4:
        if (Connection* connection = object(side.ep).peer->connection();
            connection != nullptr && damaged_ == Packet::Kind::kControl) {
          connection->drill(std::nullopt);
        }
        return;
      case 5:
      case 6:
      case 7:
        ucp_worker_progress(side.worker);
        return;
      case 8:
      case 9:
        return damaged_ == Packet::Kind::kFrame ? forge_frame(side) : settle();
      default:
        start(side, action - 10);
    }
  }

  void start(Side& side, unsigned kind) {
    const uint8_t options = input_.next();
    Operation& operation = operations_.emplace_back(Operation{Block(kSizes[options % 8])});
    void* data = operation.data.data();
    size_t count = operation.data.size();
    const uint64_t address = reinterpret_cast<uintptr_t>(other(side).window.data()) +
                             (options >= 224 ? input_.next<int16_t>() : 0);
    const bool flag = (options & 8) != 0;
    const ucp_tag_t tag = options >> 4 & 1;

    ucp_request_param_t param{
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
                        UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_FLAGS,
        .cb = {.send = [](void*, ucs_status_t,
                          void* self) { ++static_cast<Operation*>(self)->callbacks; }},
        .datatype = ucp_dt_make_contig(1),
        .user_data = &operation};
    const auto with_length = [](void*, ucs_status_t, size_t, void* self) {
      ++static_cast<Operation*>(self)->callbacks;
    };
    if ((options & 96) == 32) {
      operation.halves = {
          {{data, count / 2}, {operation.data.data() + count / 2, count - count / 2}}};
      data = operation.halves.data();
      count = 2;
      param.datatype = ucp_dt_make_iov();
    }

    ucs_status_ptr_t result = nullptr;
    size_t length = 0;
    switch (kind) {
      case 0:
      case 1:
        result =
            (flag ? ucp_tag_send_sync_nbx : ucp_tag_send_nbx)(side.ep, data, count, tag, &param);
        break;
      case 2:
        operation.may_wait = true;
        param.cb.recv = [](void*, ucs_status_t, const ucp_tag_recv_info_t*, void* self) {
          ++static_cast<Operation*>(self)->callbacks;
        };
        result = ucp_tag_recv_nbx(side.worker, data, count, tag, flag ? 0 : ~ucp_tag_t{0}, &param);
        break;
      case 3:
        param.flags = input_.below(8);
        result =
            ucp_am_send_nbx(side.ep, 0, side.window.data(), flag ? 40 : 0, data, count, &param);
        break;
      case 4:
        param.cb.recv_am = with_length;
        if (!side.kept.empty()) {
          void* message = side.kept.back();
          side.kept.pop_back();
          flag ? ucp_am_data_release(side.worker, message)
               : void(result = ucp_am_recv_data_nbx(side.worker, message, data, count, &param));
        }
        break;
      case 5:
        result = ucp_stream_send_nbx(side.ep, data, count, &param);
        break;
      case 6:
        param.cb.recv_stream = with_length;
        param.flags = flag ? UCP_STREAM_RECV_FLAG_WAITALL : 0;
        result = ucp_stream_recv_nbx(side.ep, data, count, &length, &param);
        break;
      case 7:
        result = ucp_put_nbx(side.ep, data, count, address, side.key, &param);
        break;
      case 8:
        result = ucp_get_nbx(side.ep, data, count, address, side.key, &param);
        break;
      case 9:
        operation.data = Block(tag == 0 ? 4 : 8);
        param.op_attr_mask |= flag ? UCP_OP_ATTR_FIELD_REPLY_BUFFER : 0;
        param.datatype = ucp_dt_make_contig(operation.data.size());
        param.reply_buffer = operation.data.data();
        result =
            ucp_atomic_op_nbx(side.ep, static_cast<ucp_atomic_op_t>(options % UCP_ATOMIC_OP_LAST),
                              param.reply_buffer, 1, address, side.key, &param);
        break;
      case 10:
        result =
            flag ? ucp_ep_flush_nbx(side.ep, &param) : ucp_worker_flush_nbx(side.worker, &param);
        break;
      default:
        param.flags = flag ? UCP_EP_CLOSE_FLAG_FORCE : 0;
        result = ucp_ep_close_nbx(side.ep, &param);
        connect(side);
    }
    operation.request = UCS_PTR_IS_PTR(result) ? result : nullptr;
  }

  Input& input_;
  Stage& stage_ = Stage::instance();
  std::optional<Packet::Kind> damaged_;
  std::deque<Operation> operations_;
  std::array<Side, 2> sides_;
};

}  // namespace

void frames(Input& input) { Pair(input).play(Packet::Kind::kFrame); }

void control_messages(Input& input) { Pair(input).play(Packet::Kind::kControl); }

void remote_keys(Input& input) {
  Pair pair(input);
  pair.damage_key();
  pair.play(std::nullopt);
}

// Real rails judge the address. No peer is made of it, so nothing is sent there.
void addresses(Input& input) {
  const Worker& worker = object(Stage::instance().bystander);
  Address made = worker.address();
  ++made.worker;
  made.host += input.below(2);
  for (size_t more = input.below(kMaxRails - made.rails.size() + 1); more > 0; --more) {
    made.rails.push_back(worker.address().rails[more % worker.address().rails.size()]);
  }
  Block packed = made.pack();
  for (size_t times = input.below(8); times > 0; --times) {
    input.damage(packed);
  }
  packed =
      Block(packed.begin(), packed.end() - (input.below(4) == 0 ? input.below(packed.size()) : 0));
  try {
    const Address address = Address::unpack(Bytes(packed));
    check(Address::unpack(address.pack().data()).rails.size() == address.rails.size());
    check(std::ranges::all_of(address.name, [](unsigned char c) { return isprint(c) != 0; }));
    std::vector<ft::Path> paths = possible_paths(worker, address);
    choose_straight_paths(paths);
    check(paths.empty() || std::ranges::count(paths, true, &ft::Path::straight) > 0);
  } catch (const Error& error) {
    check(error.status() == UCS_ERR_INVALID_ADDR);
  }
}

}  // namespace ucxft::fuzz
