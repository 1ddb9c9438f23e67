#include <cinttypes>

#include "gtest/common/newer_flags.h"
#include "sim/flow.h"

namespace ucxft::sim {
namespace {

Mark withdrawn_message("a withdrawn message does not arrive");
Mark probed_message("a tag message is probed and then received");
Mark synchronous_send("a synchronous send completes");
Mark offered_message("an active message comes by rendezvous");
Mark late_arrival("a message is received after its sender has left");

constexpr size_t kMostOnTheirWay = 48;
constexpr size_t kMostReceives = 6;

// A tag holds the sender, the size and the message's number.
constexpr unsigned kSenderShift = 56;
constexpr unsigned kSizeShift = 32;
constexpr ucp_tag_t kSenderMask = ~ucp_tag_t{0} << kSenderShift;

ucp_tag_t tag_of(const Process& sender, size_t size = 0, uint64_t number = 0) {
  return ucp_tag_t{sender.number} << kSenderShift | size << kSizeShift | number;
}

}  // namespace

uint64_t Series::add() {
  states_.push_back(State::kSending);
  return next_ + states_.size() - 1;
}

void Series::on_sent(uint64_t number) {
  if (number >= next_ && states_[number - next_] == State::kSending) {
    states_[number - next_] = State::kSent;
  }
}

void Series::withdraw_unsent() {
  std::ranges::replace(states_, State::kSending, State::kWithdrawn);
}

void Series::on_arrival(uint64_t number, ucs_status_t status) {
  SIM_CHECK(number >= next_ && number - next_ < states_.size(),
            "%s %" PRIu64 " from h%u to h%u is repeated or out of order", name_, number,
            flow_.from.number, flow_.to.number);
  late_arrival.count += flow_.from.worker == nullptr ? 1 : 0;
  while (next_ < number) {
    pass_over();
  }
  if (status != UCS_OK) {
    pass_over();
    return;
  }
  states_.pop_front();
  ++next_;
}

void Series::pass_over() {
  SIM_CHECK(states_.front() == State::kWithdrawn || flow_.may_lose,
            "%s %" PRIu64 " from h%u to h%u is lost or overtaken", name_, next_, flow_.from.number,
            flow_.to.number);
  ++withdrawn_message.count;
  states_.pop_front();
  ++next_;
}

Bytes Series::contents(uint64_t number, size_t size) const {
  return pattern(flow_.salt + number * 7919, size);
}

bool Series::may_have_matched(uint64_t number, size_t receives) const {
  if (number < next_) {
    return true;
  }
  const auto ahead =
      std::count_if(states_.begin(), states_.begin() + static_cast<ptrdiff_t>(number - next_),
                    [](State state) { return state != State::kWithdrawn; });
  return static_cast<size_t>(ahead) < receives;
}

bool Series::settled() const {
  return std::ranges::all_of(states_, [](State state) { return state == State::kWithdrawn; });
}

void Tags::send() {
  if (series.on_their_way() >= kMostOnTheirWay) {
    return;
  }
  const size_t size = dice().percent(3) ? 0 : flow_.draw_size();
  const uint64_t number = series.add();
  const auto payload = Payload::holding(series.contents(number, size));
  const bool synchronous = dice().percent(15);
  const auto done = [this, number, synchronous] {
    series.on_sent(number);
    if (synchronous) {
      ++synchronous_send.count;
      SIM_CHECK(series.may_have_matched(number, receives_.size()),
                "a synchronous send completes before its receive is posted");
    }
  };
  flow_.call(synchronous ? "synchronous send" : "tag send", payload, flow_.passing, done,
             [&](auto& param, auto&) {
               return (synchronous ? ucp_tag_send_sync_nbx : ucp_tag_send_nbx)(
                   flow_.passing, payload->buffer(), payload->count(),
                   tag_of(flow_.from, size, number), &param);
             });
}

bool Tags::receive() {
  if (receives_.size() >= std::min(series.on_their_way() + spare_receives_, kMostReceives)) {
    return false;
  }
  spare_receives_ = dice().below(2);
  ucp_tag_recv_info_t info{};
  ucp_tag_message_h probed =
      dice().percent(25)
          ? ucp_tag_probe_nb(flow_.to.worker, tag_of(flow_.from), kSenderMask, 1, &info)
          : nullptr;
  probed_message.count += probed != nullptr ? 1 : 0;
  post_receive(probed, probed != nullptr ? info.length : flow_.largest);
  return true;
}

void Tags::post_receive(ucp_tag_message_h probed, size_t size) {
  const auto payload = Payload::of_any_type(size);
  receives_.emplace_back();
  const auto done = [this, place = posted_++, &received = *payload](const Outcome& outcome) {
    on_received(place, received, outcome);
  };
  flow_.to.calls.make({"tag receive", payload, done, Call::Callback::kTag, true},
                      [&](ucp_request_param_t& param, Outcome& immediate) {
                        ucp_tag_recv_info_t info{};
                        param.op_attr_mask |= UCP_OP_ATTR_FIELD_RECV_INFO;
                        param.recv_info.tag_info = &info;
                        ucs_status_ptr_t result =
                            probed != nullptr
                                ? ucp_tag_msg_recv_nbx(flow_.to.worker, payload->buffer(),
                                                       payload->count(), probed, &param)
                                : ucp_tag_recv_nbx(flow_.to.worker, payload->buffer(),
                                                   payload->count(), tag_of(flow_.from),
                                                   kSenderMask, &param);
                        immediate = {UCS_OK, info.length, info.sender_tag};
                        return result;
                      });
}

// Receives may complete in any order, but must match in the order of their posting.
void Tags::on_received(uint64_t place, const Payload& payload, const Outcome& outcome) {
  const size_t size = (outcome.tag & ~kSenderMask) >> kSizeShift;
  SIM_CHECK(outcome.status != UCS_OK ||
                (outcome.length == size &&
                 payload.starts_with(series.contents(static_cast<uint32_t>(outcome.tag), size))),
            "a tag message from h%u to h%u has wrong data", flow_.from.number, flow_.to.number);
  receives_[place - (posted_ - receives_.size())] = outcome;
  for (; !receives_.empty() && receives_.front(); receives_.pop_front()) {
    if (const Outcome& oldest = *receives_.front(); oldest.status != UCS_ERR_CANCELED) {
      series.on_arrival(static_cast<uint32_t>(oldest.tag), oldest.status);
    }
  }
}

ActiveMessages::ActiveMessages(Flow& flow) : series(flow, "active message"), flow_(flow) {
  const ucp_am_handler_param_t handler{
      .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
                    UCP_AM_HANDLER_PARAM_FIELD_ARG,
      .id = flow.from.number,
      .cb =
          [](void* self, const void* header, size_t header_size, void* data, size_t size,
             const ucp_am_recv_param_t* param) {
            Bytes bytes(static_cast<const std::byte*>(header), header_size);
            std::array<uint64_t, 2> number_and_size{};
            SIM_CHECK(take(bytes, number_and_size) && number_and_size[1] == size,
                      "an active message has a wrong length");
            return static_cast<ActiveMessages*>(self)->on_message(
                {number_and_size[0], data, size,
                 (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0});
          },
      .arg = this};
  require_ok(ucp_worker_set_am_recv_handler(flow.to.worker, &handler), "setting a handler");
}

void ActiveMessages::send() {
  if (series.on_their_way() >= kMostOnTheirWay) {
    return;
  }
  const std::array<uint64_t, 2> header{series.add(), flow_.draw_size()};
  const auto payload = Payload::holding(series.contents(header[0], header[1]));
  flow_.call(
      "active message", payload, flow_.paired,
      [this, number = header[0]] { series.on_sent(number); },
      [&](auto& param, auto&) {
        param.flags = test::kCopyHeader |
                      dice().one_of<uint32_t>({0, 0, UCP_AM_SEND_FLAG_REPLY, UCP_AM_SEND_FLAG_EAGER,
                                               UCP_AM_SEND_FLAG_RNDV});
        return ucp_am_send_nbx(flow_.paired, flow_.from.number, header.data(), sizeof(header),
                               payload->buffer(), payload->count(), &param);
      });
}

ucs_status_t ActiveMessages::on_message(const Held& message) {
  SIM_CHECK(!flow_.to.in_keeper(), "the keeper runs a handler");
  series.on_arrival(message.number, UCS_OK);
  offered_message.count += message.is_offer ? 1 : 0;
  if (dice().percent(30)) {
    held_.push_back(message);
    return UCS_INPROGRESS;
  }
  message.is_offer ? fetch(message) : check_data(message);
  return UCS_OK;
}

void ActiveMessages::check_data(const Held& message) const {
  SIM_CHECK(std::memcmp(message.data, series.contents(message.number, message.size).data(),
                        message.size) == 0,
            "an active message from h%u to h%u has wrong data", flow_.from.number, flow_.to.number);
}

void ActiveMessages::fetch(const Held& offer) {
  const auto payload = Payload::of_any_type(offer.size);
  const auto done = [this, offer, &received = *payload](const Outcome& outcome) {
    SIM_CHECK(outcome.status == UCS_OK || flow_.may_fail, "an active message's data is lost: %s",
              ucs_status_string(outcome.status));
    if (outcome.status == UCS_OK) {
      check_data({offer.number, received.bytes().data(), offer.size});
    }
  };
  flow_.to.calls.make({"receive of an active message", payload, done, Call::Callback::kLength},
                      [&](auto& param, auto&) {
                        return ucp_am_recv_data_nbx(flow_.to.worker, offer.data, payload->buffer(),
                                                    payload->count(), &param);
                      });
}

bool ActiveMessages::receive() {
  const std::vector<Held> held = std::exchange(held_, {});
  for (const Held& message : held) {
    if (message.is_offer) {
      fetch(message);
    } else {
      check_data(message);
      ucp_am_data_release(flow_.to.worker, message.data);
    }
  }
  return !held.empty();
}

void Stream::send() {
  if (posted_ - received_ >= 8 * flow_.largest) {
    return;
  }
  const auto payload = Payload::holding(pattern(flow_.salt + posted_, flow_.draw_size()));
  posted_ += payload->bytes().size();
  flow_.call(
      "stream send", payload, flow_.paired, [this, end = posted_] { sent_ = std::max(sent_, end); },
      [&](auto& param, auto&) {
        return ucp_stream_send_nbx(flow_.paired, payload->buffer(), payload->count(), &param);
      });
}

bool Stream::receive() {
  ucp_ep_h endpoint = flow_.back->paired;
  if (receiving_ || received_ == posted_ || endpoint == nullptr) {
    return false;
  }
  if (dice().percent(20)) {
    size_t size = 0;
    if (void* data = ucp_stream_recv_data_nb(endpoint, &size); UCS_PTR_IS_PTR(data)) {
      on_data({static_cast<std::byte*>(data), size});
      ucp_stream_data_release(endpoint, data);
      return true;
    }
  }
  const auto payload = Payload::of_any_type(dice().between(1, flow_.largest));
  const bool whole = received_ + payload->bytes().size() <= sent_ && dice().percent(50);
  const auto done = [this, whole, &received = *payload](const Outcome& outcome) {
    // After an error it stays set: nothing more can be read.
    receiving_ = outcome.status != UCS_OK;
    if (outcome.status == UCS_OK) {
      on_data(received.bytes().first(whole ? received.bytes().size() : outcome.length));
    } else {
      SIM_CHECK(flow_.may_fail || flow_.back->paired == nullptr, "a stream receive fails: %s",
                ucs_status_string(outcome.status));
    }
  };
  receiving_ = true;
  flow_.to.calls.make({"stream receive", payload, done, Call::Callback::kLength, true},
                      [&](auto& param, Outcome& immediate) {
                        param.flags = whole ? UCP_STREAM_RECV_FLAG_WAITALL : 0;
                        return ucp_stream_recv_nbx(endpoint, payload->buffer(), payload->count(),
                                                   &immediate.length, &param);
                      });
  return true;
}

void Stream::on_data(Bytes data) {
  SIM_CHECK(!data.empty() && received_ + data.size() <= posted_ &&
                std::memcmp(data.data(), pattern(flow_.salt + received_, data.size()).data(),
                            data.size()) == 0,
            "the stream from h%u to h%u has wrong data after byte %" PRIu64, flow_.from.number,
            flow_.to.number, received_);
  received_ += data.size();
}

}  // namespace ucxft::sim
