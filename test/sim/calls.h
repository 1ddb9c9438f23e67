#pragma once

// An application's buffers and requests. Each request must complete once.

#include <ucp/api/ucp.h>

#include <map>

#include "sim/network.h"

namespace ucxft::sim {

inline constexpr size_t kLargestPayload = size_t{160} << 10;

// Bytes that are never zero, and differ with `key`.
Bytes pattern(uint64_t key, size_t size);

// A buffer of any datatype. It is overwritten when it is freed, so a late use shows.
class Payload {
 public:
  enum class Type { kContiguous, kIov, kGeneric };

  Payload(size_t size, Type type);
  Payload(const Payload&) = delete;
  ~Payload();

  static std::shared_ptr<Payload> of_any_type(size_t size);
  static std::shared_ptr<Payload> holding(Bytes data);

  [[nodiscard]] MutableBytes bytes() const { return {data_.get(), size_}; }
  [[nodiscard]] bool contiguous() const { return type_ == Type::kContiguous; }
  [[nodiscard]] bool starts_with(Bytes data) const;

  // What a UCP call takes.
  [[nodiscard]] void* buffer();
  [[nodiscard]] size_t count() const { return type_ == Type::kIov ? iov_.size() : size_; }
  [[nodiscard]] ucp_datatype_t datatype() const;

 private:
  std::unique_ptr<std::byte[]> data_;
  size_t size_;
  Type type_;
  std::array<ucp_dt_iov_t, 3> iov_{};
};

struct Outcome {
  ucs_status_t status = UCS_OK;
  size_t length = 0;  // of a receive
  ucp_tag_t tag = 0;
};

struct Call {
  enum class Callback { kSend, kTag, kLength };

  const char* name;
  std::shared_ptr<Payload> payload;
  std::function<void(const Outcome&)> done;
  Callback callback = Callback::kSend;
  bool passive = false;  // a receive, for which nothing may ever come
  void* request = nullptr;
};

// One process's unfinished calls.
class Calls {
 public:
  using Post = std::function<ucs_status_ptr_t(ucp_request_param_t& param, Outcome& immediate)>;

  void make(Call call, const Post& post);
  void cancel_tag_receives(ucp_worker_h worker);

  // Null if none is unfinished but passive ones.
  [[nodiscard]] const char* waiting_for() const;
  [[nodiscard]] bool empty() const { return calls_.empty(); }

 private:
  static void on_callback(void* request, void* user_data, const Outcome& outcome);
  void finish(uint64_t number, const Outcome& outcome);

  std::map<uint64_t, Call> calls_;  // by the callback's argument, so a second one finds nothing
  uint64_t made_ = 0;
};

}  // namespace ucxft::sim
