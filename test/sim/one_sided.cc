#include <cinttypes>

#include "sim/flow.h"

namespace ucxft::sim {
namespace {

Mark fenced_put("a put lands behind a fence while earlier ones are tracked");
Mark flushed_put("a flush covers a put that had not landed");
Mark partial_put("a put is seen half written");
Mark fetched_atomic("an atomic fetches");

constexpr size_t kCounterSize = sizeof(uint64_t);
constexpr size_t kMostPuts = 32;
constexpr size_t kMostGets = 16;
constexpr unsigned kMostAtomics = 32;

bool is_zero(Bytes bytes) {
  return bytes.empty() || (bytes[0] == std::byte{} &&
                           std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

}  // namespace

OneSided::OneSided(Flow& flow)
    : flow_(flow),
      puts_start_(kCounterSize + flow.largest),
      memory_(puts_start_ + 4 * flow.largest + 4096),
      seen_(memory_.size()),
      next_offset_(puts_start_) {
  copy_bytes(&memory_[kCounterSize], pattern(flow.salt, flow.largest));
  const ucp_mem_map_params_t params{
      .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
      .address = memory_.data(),
      .length = memory_.size()};
  require_ok(ucp_mem_map(flow.to.context, &params, &region_), "ucp_mem_map");
  void* packed = nullptr;
  size_t size = 0;
  require_ok(ucp_rkey_pack(flow.to.context, region_, &packed, &size), "ucp_rkey_pack");
  packed_key_.assign(static_cast<std::byte*>(packed), static_cast<std::byte*>(packed) + size);
  ucp_rkey_buffer_release(packed);
}

void OneSided::unpack_key() {
  const ucs_status_t status = ucp_ep_rkey_unpack(flow_.passing, packed_key_.data(), &key_);
  if (status != UCS_OK) {
    SIM_CHECK(flow_.may_fail, "a key cannot be unpacked: %s", ucs_status_string(status));
    flow_.failed = true;
  }
}

void OneSided::destroy_key() {
  if (key_ != nullptr) {
    ucp_rkey_destroy(std::exchange(key_, nullptr));
  }
}

void OneSided::unmap() { require_ok(ucp_mem_unmap(flow_.to.context, region_), "ucp_mem_unmap"); }

uint64_t OneSided::counter() const {
  uint64_t value = 0;
  std::memcpy(&value, memory_.data(), sizeof(value));
  return value;
}

uint64_t OneSided::address_of(size_t offset) const {
  return reinterpret_cast<uintptr_t>(&memory_[offset]);
}

Bytes OneSided::contents(uint64_t number, const Put& put) const {
  return pattern(flow_.salt + number * 7919, put.size);
}

// Puts take the room in turn, like a ring.
std::optional<size_t> OneSided::room_for(size_t size) {
  for (; !puts_.empty() && puts_.front().missing == 0; ++first_put_) {
    puts_.pop_front();
  }
  const size_t offset = next_offset_ + size <= memory_.size() ? next_offset_ : puts_start_;
  const bool taken = std::ranges::any_of(puts_, [&](const Put& put) {
    return put.offset < offset + size && offset < put.offset + put.size;
  });
  if (taken || puts_.size() >= kMostPuts) {
    return std::nullopt;
  }
  SIM_CHECK(is_zero({&memory_[offset], size}), "a put from h%u to h%u is written twice",
            flow_.from.number, flow_.to.number);
  std::memset(&seen_[offset], 0, size);
  next_offset_ = offset + size;
  return offset;
}

void OneSided::put() {
  const size_t size = flow_.draw_size();
  const std::optional<size_t> offset = room_for(size);
  if (!offset) {
    if (puts_.front().withdrawn && dice().percent(20)) {
      flow_.flush();
    }
    return;
  }
  const uint64_t number = first_put_ + puts_.size();
  puts_.push_back({*offset, size, size, epoch_});
  const auto payload = Payload::holding(contents(number, puts_.back()));
  const auto done = [this, number] {
    if (number >= first_put_) {
      puts_[number - first_put_].completed = true;
    }
  };
  flow_.call("put", payload, flow_.passing, done, [&](auto& param, auto&) {
    return ucp_put_nbx(flow_.passing, payload->buffer(), payload->count(), address_of(*offset),
                       key_, &param);
  });
}

void OneSided::consume(uint64_t number) {
  Put& put = puts_[number - first_put_];
  const MutableBytes target(&memory_[put.offset], put.size);
  const Bytes wanted = contents(number, put);
  if (put.missing == put.size && std::memcmp(target.data(), wanted.data(), put.size) == 0) {
    put.missing = 0;
    std::memset(target.data(), 0, put.size);
    std::memset(&seen_[put.offset], 1, put.size);
    return;
  }
  constexpr size_t kBlock = 256;
  for (size_t start = 0; start < put.size; start += kBlock) {
    const size_t size = std::min(kBlock, put.size - start);
    if (is_zero(target.subspan(start, size))) {
      continue;
    }
    uint8_t* seen = &seen_[put.offset + start];
    const bool whole = std::memcmp(&target[start], &wanted[start], size) == 0 &&
                       is_zero(std::as_bytes(std::span(seen, size)));
    if (whole) {
      std::memset(seen, 1, size);
      put.missing -= size;
    }
    for (size_t i = 0; i < size && !whole; ++i) {
      if (target[start + i] != std::byte{}) {
        SIM_CHECK(target[start + i] == wanted[start + i] && std::exchange(seen[i], 1) == 0,
                  "a put from h%u to h%u is written twice, or wrongly", flow_.from.number,
                  flow_.to.number);
        --put.missing;
      }
    }
    std::memset(&target[start], 0, size);
  }
  partial_put.count += put.missing > 0 && put.missing < put.size ? 1 : 0;
}

void OneSided::require_puts(uint64_t end, const char* why) {
  for (uint64_t number = first_put_; number < end; ++number) {
    if (const Put& put = puts_[number - first_put_]; put.missing > 0 && !put.withdrawn) {
      consume(number);
      SIM_CHECK(put.missing == 0, "put %" PRIu64 " from h%u to h%u has not landed, %s", number,
                flow_.from.number, flow_.to.number, why);
    }
  }
}

void OneSided::observe(bool thoroughly) {
  const uint64_t count = counter();
  SIM_CHECK(count <= atomics_, "an atomic from h%u to h%u is repeated", flow_.from.number,
            flow_.to.number);
  uint64_t number = first_put_;
  for (const Put& put : puts_) {
    const size_t missing = put.missing;
    if (thoroughly || (missing > 0 && (missing < put.size || memory_[put.offset] != std::byte{}))) {
      consume(number);
    }
    if (put.missing < missing) {
      fenced_put.count += put.epoch->puts_before > first_put_ ? 1 : 0;
      require_puts(put.epoch->puts_before, "but a put behind a fence has");
      SIM_CHECK(count >= put.epoch->atomics_before, "a put overtakes an atomic, despite a fence");
    }
    ++number;
    if (put.missing > 0 && count > put.epoch->atomics_by_end) {
      require_puts(number, "but an atomic behind a fence has");
    }
  }
}

bool OneSided::is_filled(const Payload& payload) const {
  const Bytes constant = payload.bytes().subspan(kCounterSize);
  return std::memcmp(constant.data(), &memory_[kCounterSize], constant.size()) == 0;
}

// It reads the counter too, which shows when it took effect.
void OneSided::get() {
  if (gets_.size() >= kMostGets) {
    return;
  }
  const auto payload = Payload::of_any_type(kCounterSize + flow_.draw_size());
  const uint64_t number = gets_made_++;
  gets_[number] = payload.get();
  const auto done = [this, number, epoch = epoch_, &read = *payload] {
    gets_.erase(number);
    SIM_CHECK(is_filled(read), "a get of h%u from h%u has wrong data", flow_.from.number,
              flow_.to.number);
    // A get may be torn, so only one byte of the counter tells.
    const auto later = static_cast<uint8_t>(uint64_t(read.bytes()[0]) - epoch->atomics_before);
    SIM_CHECK(later <= std::min(epoch->atomics_by_end, atomics_) - epoch->atomics_before,
              "a get and an atomic change places, despite a fence");
    require_puts(epoch->puts_before, "but a get behind a fence has completed");
  };
  flow_.call("get", payload, flow_.passing, done, [&](auto& param, auto&) {
    return ucp_get_nbx(flow_.passing, payload->buffer(), payload->count(), address_of(0), key_,
                       &param);
  });
}

// Each adds one, in some way. As they keep their order, each one's result is known.
void OneSided::atomic() {
  if (unfinished_atomics_ >= kMostAtomics) {
    return;
  }
  const uint64_t before = atomics_++;
  const auto operation = dice().one_of({UCP_ATOMIC_OP_ADD, UCP_ATOMIC_OP_ADD, UCP_ATOMIC_OP_ADD,
                                        UCP_ATOMIC_OP_SWAP, UCP_ATOMIC_OP_CSWAP});
  const bool fetches = operation != UCP_ATOMIC_OP_ADD || dice().percent(30);
  const size_t size = dice().one_of({sizeof(uint32_t), sizeof(uint64_t)});
  const uint64_t operand = operation == UCP_ATOMIC_OP_ADD    ? 1
                           : operation == UCP_ATOMIC_OP_SWAP ? before + 1
                                                             : before;
  const auto payload = std::make_shared<Payload>(size, Payload::Type::kContiguous);
  copy_bytes(payload->bytes().data(), bytes_of(before + 1).first(size));
  ++unfinished_atomics_;
  const auto done = [this, before, fetches, &result = *payload] {
    --unfinished_atomics_;
    ++atomics_completed_;
    fetched_atomic.count += fetches ? 1 : 0;
    SIM_CHECK(!fetches || result.starts_with(bytes_of(before).first(result.bytes().size())),
              "an atomic from h%u to h%u fetches a wrong value", flow_.from.number,
              flow_.to.number);
  };
  flow_.call("atomic", payload, flow_.passing, done, [&](auto& param, auto&) {
    param.datatype = ucp_dt_make_contig(size);
    param.op_attr_mask |= fetches ? UCP_OP_ATTR_FIELD_REPLY_BUFFER : 0;
    param.reply_buffer = payload->buffer();
    return ucp_atomic_op_nbx(flow_.passing, operation, &operand, 1, address_of(0), key_, &param);
  });
}

void OneSided::on_fence() {
  epoch_->atomics_by_end = atomics_;
  epoch_ = std::make_shared<Epoch>(Epoch{first_put_ + puts_.size(), atomics_});
}

std::function<void()> OneSided::on_flush() {
  flushed_put.count += !puts_.empty() && puts_.back().missing > 0 ? 1 : 0;
  return [this, puts = first_put_ + puts_.size(), atomics = atomics_, gets = gets_made_,
          withdrawals = withdrawals_] {
    if (flow_.target_left) {
      return;
    }
    require_puts(puts, "but a flush has completed");
    SIM_CHECK(counter() >= atomics, "an atomic has not taken effect, but a flush has completed");
    for (const auto& [number, payload] : gets_) {
      SIM_CHECK(number >= gets || !payload->contiguous() || is_filled(*payload),
                "a get has no data, but a flush has completed");
    }
    // What was withdrawn before the flush cannot land after it, so its room is free.
    for (uint64_t number = first_put_; number < puts && withdrawals == withdrawals_; ++number) {
      consume(number);
      puts_[number - first_put_].missing = 0;
    }
  };
}

void OneSided::withdraw_unfinished() {
  ++withdrawals_;
  gets_.clear();
  for (Put& put : puts_) {
    put.withdrawn = put.withdrawn || !put.completed;
  }
}

bool OneSided::settled() {
  observe(true);
  return counter() >= atomics_completed_ && std::ranges::all_of(puts_, [](const Put& put) {
           return put.missing == 0 || put.withdrawn;
         });
}

void OneSided::check_at_end() {
  observe(true);
  SIM_CHECK(is_zero(Bytes(memory_).subspan(puts_start_)), "a put from h%u to h%u is written twice",
            flow_.from.number, flow_.to.number);
}

}  // namespace ucxft::sim
