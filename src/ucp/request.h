#pragma once

#include <ucp/api/ucp.h>

#include <atomic>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "common/list.h"
#include "ucp/buffer.h"
#include "ucp/context.h"

namespace ucxft {

class Peer;
class Worker;

// Our part of a request. The user's area follows it, and the user's pointer is to that area.
// It is in at most one list: posted, waiting to be sent or finished.
struct alignas(16) Request : Link<> {
  // A caller's function has one of several types, so it is kept beside code that knows which.
  struct Callback {
    void (*invoke)(Request& request, ucs_status_t status) = nullptr;
    void (*function)() = nullptr;
    void* user_data = nullptr;
  };

  // Starts an operation whose turn has come. False if it cannot yet; it is then asked again.
  using Start = std::function<bool(Request& request, Peer& peer)>;

  explicit Request(Worker& owner) : worker(&owner) {}

  static Request& from(void* handle) { return static_cast<Request*>(handle)[-1]; }
  void* handle() { return this + 1; }

  // Keeps the first error.
  void note(ucs_status_t status) { result = result == UCS_OK ? status : result; }

  // One-sided operations need contiguous memory, so other datatypes go through a copy.
  [[nodiscard]] ucs_status_t stage(Buffer::Direction direction);
  [[nodiscard]] MutableBytes memory() const {
    return {staging ? staging.get() : buffer.data(), buffer.length()};
  }

  Worker* worker;
  std::atomic<ucs_status_t> status = UCS_INPROGRESS;  // what the user sees, from any thread
  ucs_status_t result = UCS_OK;                       // what it is going to be
  bool in_users_memory = false;
  bool released = false;
  bool free = false;
  bool finished = false;
  bool internal = false;  // it holds nothing of the user's, who takes it for done
  bool posted = false;    // an unmatched receive

  bool is_flush = false;
  Callback callback;
  Buffer buffer;

  std::unique_ptr<std::byte[]> staging;
  Start start;            // while it waits its turn
  uint64_t endpoint = 0;  // its serial number

  ucp_tag_t tag = 0;
  ucp_tag_t tag_mask = 0;
  // A receive's place in posting order, a stream's unit, or the unfinished parts.
  uint64_t count = 0;
  ucp_tag_recv_info_t info{};
  Request* next_free;  // only while it is free
};

static_assert(sizeof(Request) % alignof(std::max_align_t) == 0, "the user's area must be aligned");

// A worker's requests. Protocols finish them from anywhere, even on the keeper's thread; their
// callbacks run later, on the owner's, where nothing of ours is in the middle of anything.
class Requests {
 public:
  Requests(Worker& worker, const RequestLayout& layout);
  ~Requests();

  // Null `users_request` takes one from the pool.
  Request& make(void* users_request = nullptr) {
    if (users_request != nullptr) {
      auto* request = new (&Request::from(users_request)) Request(worker_);
      request->in_users_memory = true;
      return *request;
    }
    if (free_ == nullptr) [[unlikely]] {
      grow();
    }
    return *new (std::exchange(free_, free_->next_free)) Request(worker_);
  }

  // One that the user never sees.
  Request& make_internal() {
    Request& request = make();
    request.released = request.internal = true;
    return request;
  }

  // `whole` completes with its last part, and has the first error of any.
  Request& make_part(Request& whole);

  void finish(Request& request, ucs_status_t status) {
    request.note(status);
    request.finished = true;
    // If nobody is going to look, it need not wait for an owner who may be away for long.
    if (request.released && request.callback.invoke == nullptr && request.buffer.contiguous()) {
      complete_unseen(request);
    } else {
      finished_.push_back(request);
    }
  }

  [[nodiscard]] bool has_finished() const { return !finished_.empty(); }
  unsigned complete_finished();

  // Publishes the status and runs the callback. Only on the owner's thread.
  void complete(Request& request);

  // The user is done with it. It is reused once it has completed too.
  void release(Request& request);

 private:
  static constexpr size_t kPerBlock = 64;

  [[gnu::noinline]] void grow();
  [[gnu::noinline]] void complete_unseen(Request& request) { complete(request); }
  [[gnu::noinline]] static void unstage(Request& request);
  void recycle(Request& request);

  Worker& worker_;
  RequestLayout layout_;
  size_t stride_;
  std::vector<std::unique_ptr<std::byte[]>> blocks_;
  Request* free_ = nullptr;
  List<Request> finished_;
};

}  // namespace ucxft
