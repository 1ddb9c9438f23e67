#pragma once

// All that one process sends to another, and the checks on it. messages.cc has tags, active
// messages and streams; one_sided.cc has puts, gets and atomics.

#include <deque>
#include <optional>

#include "sim/process.h"

namespace ucxft::sim {

class Flow;

// Messages that must each arrive once, in order.
class Series {
 public:
  Series(Flow& flow, const char* name) : flow_(flow), name_(name) {}

  // Returns its number.
  uint64_t add();
  void on_sent(uint64_t number);
  void on_arrival(uint64_t number, ucs_status_t status);

  // The sender takes back those whose sends have not completed, so they may arrive or not.
  void withdraw_unsent();

  [[nodiscard]] Bytes contents(uint64_t number, size_t size) const;
  [[nodiscard]] bool may_have_matched(uint64_t number, size_t receives) const;
  [[nodiscard]] size_t on_their_way() const { return states_.size(); }
  [[nodiscard]] bool settled() const;

 private:
  enum class State { kSending, kSent, kWithdrawn };

  void pass_over();

  Flow& flow_;
  const char* name_;
  uint64_t next_ = 0;  // to arrive
  std::deque<State> states_;
};

class Tags {
 public:
  explicit Tags(Flow& flow) : series(flow, "tag message"), flow_(flow) {}

  void send();
  bool receive();

  Series series;

 private:
  void post_receive(ucp_tag_message_h probed, size_t size);
  void on_received(uint64_t place, const Payload& payload, const Outcome& outcome);

  Flow& flow_;
  std::deque<std::optional<Outcome>> receives_;  // in posting order, from the oldest unfinished
  uint64_t posted_ = 0;
  size_t spare_receives_ = 0;  // posted before their messages are sent
};

class ActiveMessages {
 public:
  explicit ActiveMessages(Flow& flow);

  void send();
  bool receive();
  [[nodiscard]] bool settled() const { return series.settled() && held_.empty(); }

  Series series;

 private:
  struct Held {
    uint64_t number;
    void* data;
    size_t size;
    bool is_offer;
  };

  ucs_status_t on_message(const Held& message);
  void check_data(const Held& message) const;
  void fetch(const Held& offer);

  Flow& flow_;
  std::vector<Held> held_;
};

class Stream {
 public:
  explicit Stream(Flow& flow) : flow_(flow) {}

  void send();
  bool receive();
  [[nodiscard]] bool settled() const { return received_ >= sent_; }

 private:
  void on_data(Bytes data);

  Flow& flow_;
  uint64_t posted_ = 0;
  uint64_t sent_ = 0;
  uint64_t received_ = 0;
  bool receiving_ = false;
};

// The target's memory has a counter that atomics add one to, constant data, and room for puts.
// What a put writes is checked and set back to zero, so a second write shows.
class OneSided {
 public:
  explicit OneSided(Flow& flow);

  void unpack_key();
  void destroy_key();
  void unmap();

  void put();
  void get();
  void atomic();
  void on_fence();

  // Returns the check for when a flush that starts now has succeeded.
  [[nodiscard]] std::function<void()> on_flush();
  void withdraw_unfinished();

  // A quick look sees only the puts whose first byte has come.
  void observe(bool thoroughly);

  [[nodiscard]] bool has_unfinished_atomics() const { return unfinished_atomics_ > 0; }
  [[nodiscard]] bool settled();
  void check_at_end();

 private:
  // Operations between two fences share one.
  struct Epoch {
    uint64_t puts_before = 0;
    uint64_t atomics_before = 0;
    uint64_t atomics_by_end = UINT64_MAX;
  };

  struct Put {
    size_t offset;
    size_t size;
    size_t missing;
    std::shared_ptr<Epoch> epoch;
    bool completed = false;
    bool withdrawn = false;
  };

  [[nodiscard]] uint64_t counter() const;
  [[nodiscard]] uint64_t address_of(size_t offset) const;
  [[nodiscard]] Bytes contents(uint64_t number, const Put& put) const;
  [[nodiscard]] bool is_filled(const Payload& payload) const;
  [[nodiscard]] std::optional<size_t> room_for(size_t size);
  void consume(uint64_t number);
  void require_puts(uint64_t end, const char* why);

  Flow& flow_;
  const size_t puts_start_;
  std::vector<std::byte> memory_;
  std::vector<uint8_t> seen_;  // for each byte of a put that has come in part
  ucp_mem_h region_ = nullptr;
  std::vector<std::byte> packed_key_;
  ucp_rkey_h key_ = nullptr;

  std::shared_ptr<Epoch> epoch_ = std::make_shared<Epoch>();
  std::deque<Put> puts_;
  uint64_t first_put_ = 0;
  size_t next_offset_;
  std::map<uint64_t, const Payload*> gets_;  // unfinished and not withdrawn
  uint64_t gets_made_ = 0;
  uint64_t withdrawals_ = 0;
  uint64_t atomics_ = 0;
  uint64_t atomics_completed_ = 0;
  unsigned unfinished_atomics_ = 0;
};

class Flow {
 public:
  // `largest_size` bounds each operation.
  Flow(Process& sender, Process& receiver, size_t largest_size);

  // Once the flow in the other direction exists.
  void open(Flow& reverse);

  // As the sender.
  void send_something();
  void flush();
  void reopen(bool by_force);
  void close_all(bool by_force);
  void withdraw_unfinished();

  // As the receiver. Returns whether it did anything.
  bool receive();

  // Null if all that had to arrive has.
  [[nodiscard]] const char* waiting_for();

  [[nodiscard]] size_t draw_size() const;

  // A call on `endpoint`. `done` hears only of success; an error must have an excuse.
  void call(const char* name, std::shared_ptr<Payload> payload, ucp_ep_h endpoint,
            std::function<void()> done, const Calls::Post& post);

  Process& from;
  Process& to;
  const size_t largest;
  const uint64_t salt;

  // The first endpoint pairs with the receiver's first, for streams and active messages. The
  // second is closed and made anew now and then.
  ucp_ep_h paired = nullptr;
  ucp_ep_h passing = nullptr;
  Flow* back = nullptr;

  // What the promise allows, since one of the two has left, died or been cut off for too long.
  bool may_fail = false;
  bool may_lose = false;
  bool target_left = false;
  bool failed = false;

  Tags tags{*this};
  ActiveMessages active_messages{*this};
  Stream stream{*this};
  OneSided one_sided{*this};

 private:
  void close(ucp_ep_h& endpoint, bool by_force);

  // Shared with the calls on each endpoint.
  std::shared_ptr<bool> paired_was_forced_ = std::make_shared<bool>();
  std::shared_ptr<bool> passing_was_forced_ = std::make_shared<bool>();
};

}  // namespace ucxft::sim
