#include "sim/calls.h"

#include <cinttypes>

#include "sim/process.h"

namespace ucxft::sim {
namespace {

constexpr size_t kPatternPeriod = 65521;

const std::vector<std::byte> kPattern = [] {
  std::vector<std::byte> bytes(kPatternPeriod + kLargestPayload);
  Random random(0);
  for (size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = i < kPatternPeriod ? std::byte(random.between(1, 255)) : bytes[i - kPatternPeriod];
  }
  return bytes;
}();

void require_owner() { SIM_CHECK(!Process::running().in_keeper(), "the keeper runs user code"); }

MutableBytes bytes_behind(void* state) {
  require_owner();
  return static_cast<Payload*>(state)->bytes();
}

ucp_datatype_t generic_datatype() {
  static constexpr ucp_generic_dt_ops_t kOperations{
      .start_pack = [](void*, const void* buffer, size_t) { return const_cast<void*>(buffer); },
      .start_unpack = [](void*, void* buffer, size_t) { return buffer; },
      .packed_size = [](void* state) { return bytes_behind(state).size(); },
      .pack =
          [](void* state, size_t offset, void* to, size_t most) {
            const size_t size = std::min(most, bytes_behind(state).size() - offset);
            std::memcpy(to, &bytes_behind(state)[offset], size);
            return size;
          },
      .unpack =
          [](void* state, size_t offset, const void* from, size_t size) {
            std::memcpy(&bytes_behind(state)[offset], from, size);
            return UCS_OK;
          },
      .finish = [](void*) { require_owner(); }};
  ucp_datatype_t datatype = 0;
  require_ok(ucp_dt_create_generic(&kOperations, nullptr, &datatype), "ucp_dt_create_generic");
  return datatype;
}

const ucp_datatype_t kGenericDatatype = generic_datatype();

}  // namespace

Bytes pattern(uint64_t key, size_t size) {
  return Bytes(kPattern).subspan(key % kPatternPeriod, size);
}

Payload::Payload(size_t size, Type type)
    : data_(std::make_unique<std::byte[]>(size)), size_(size), type_(type) {
  if (type == Type::kIov) {
    const size_t first = dice().between(0, size);
    const size_t second = dice().between(0, size - first);
    iov_ = {{{data_.get(), first},
             {data_.get() + first, second},
             {data_.get() + first + second, size - first - second}}};
  }
}

Payload::~Payload() { explicit_bzero(data_.get(), size_); }

std::shared_ptr<Payload> Payload::of_any_type(size_t size) {
  return std::make_shared<Payload>(
      size, dice().percent(75) ? Type::kContiguous : dice().one_of({Type::kIov, Type::kGeneric}));
}

std::shared_ptr<Payload> Payload::holding(Bytes data) {
  auto payload = of_any_type(data.size());
  copy_bytes(payload->data_.get(), data);
  return payload;
}

bool Payload::starts_with(Bytes data) const {
  return data.size() <= size_ && std::memcmp(data_.get(), data.data(), data.size()) == 0;
}

void* Payload::buffer() {
  if (type_ == Type::kContiguous) {
    return data_.get();
  }
  return type_ == Type::kIov ? static_cast<void*>(iov_.data()) : this;
}

ucp_datatype_t Payload::datatype() const {
  if (type_ == Type::kContiguous) {
    return ucp_dt_make_contig(1);
  }
  return type_ == Type::kIov ? ucp_datatype_t{UCP_DATATYPE_IOV} : kGenericDatatype;
}

void Calls::make(Call call, const Post& post) {
  const uint64_t number = ++made_;
  Outcome immediate;
  ucp_request_param_t param{
      .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
                      UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_FLAGS |
                      (dice().percent(10) ? uint32_t{UCP_OP_ATTR_FLAG_NO_IMM_CMPL} : 0),
      .datatype = call.payload ? call.payload->datatype() : ucp_dt_make_contig(1),
      .user_data = reinterpret_cast<void*>(number)};
  switch (call.callback) {
    case Call::Callback::kSend:
      param.cb.send = [](void* request, ucs_status_t status, void* user_data) {
        on_callback(request, user_data, {status});
      };
      break;
    case Call::Callback::kTag:
      param.cb.recv = [](void* request, ucs_status_t status, const ucp_tag_recv_info_t* info,
                         void* user_data) {
        on_callback(request, user_data, {status, info->length, info->sender_tag});
      };
      break;
    case Call::Callback::kLength:
      param.cb.recv_am = [](void* request, ucs_status_t status, size_t length, void* user_data) {
        on_callback(request, user_data, {status, length});
      };
      break;
  }
  trace("h%u calls #%" PRIu64 ": %s of %zu bytes", Process::running().number, number, call.name,
        call.payload ? call.payload->bytes().size() : 0);
  calls_.emplace(number, std::move(call));
  ucs_status_ptr_t result = post(param, immediate);
  if (!UCS_PTR_IS_PTR(result)) {
    immediate.status = UCS_PTR_RAW_STATUS(result);
    finish(number, immediate);
  } else if (const auto unfinished = calls_.find(number); unfinished != calls_.end()) {
    unfinished->second.request = result;
  }
}

void Calls::on_callback(void* request, void* user_data, const Outcome& outcome) {
  require_owner();
  Process::running().calls.finish(reinterpret_cast<uint64_t>(user_data), outcome);
  ucp_request_free(request);
}

void Calls::finish(uint64_t number, const Outcome& outcome) {
  const auto entry = calls_.extract(number);
  SIM_CHECK(entry, "a request completes twice");
  trace("h%u completes #%" PRIu64 ": %s", Process::running().number, number,
        ucs_status_string(outcome.status));
  world().record(number + outcome.status);
  entry.mapped().done(outcome);
}

void Calls::cancel_tag_receives(ucp_worker_h worker) {
  for (auto next = calls_.begin(); next != calls_.end();) {
    const Call& call = (next++)->second;
    if (call.callback == Call::Callback::kTag) {
      ucp_request_cancel(worker, call.request);
    }
  }
}

const char* Calls::waiting_for() const {
  const auto found =
      std::ranges::find_if(calls_, [](const auto& entry) { return !entry.second.passive; });
  return found != calls_.end() ? found->second.name : nullptr;
}

}  // namespace ucxft::sim
