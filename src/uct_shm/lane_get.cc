// Gets through cma, and the peer's help with them.

#include <unistd.h>

#include <thread>

#include "uct_shm/lane.h"
#include "uct_shm/rail.h"

namespace ucxft::shm {
namespace {

// For less, a second system call costs more than a second core saves.
constexpr size_t kLeastShared = size_t{128} << 10;

// A helper that runs needs a fraction of this.
constexpr Duration kPatience = std::chrono::milliseconds(1);

}  // namespace

ucs_status_t ShmLane::read(MutableBytes to, uint64_t from) {
  const uct_iov_t memory{.buffer = to.data(), .length = to.size(), .count = 1};
  uct_completion_t completion{.func = [](uct_completion_t*) {}, .count = 1, .status = UCS_OK};
  const ucs_status_t status =
      uct_ep_get_zcopy(cma_.get(), &memory, 1, from, UCT_INVALID_RKEY, &completion);
  if (status != UCS_INPROGRESS) {
    return status;
  }
  // Each call copies a piece or fails, and needs nothing of the peer.
  while (completion.count > 0) {
    uct_worker_progress(rail_.cma()->worker());
  }
  return completion.status;
}

bool ShmLane::get(MutableBytes to, const Registration& /*registration*/, RemoteMemory from,
                  Completion& done) {
  if (!has_window() || !cma_ || shared_get_) {
    return false;
  }
  const size_t half = to.size() / 2;
  const auto errand = to.size() >= kLeastShared
                          ? ask_for_help(to.subspan(half), from.address + half)
                          : std::nullopt;
  const Finished own{&done, read(errand ? to.first(half) : to, from.address)};
  finished_bytes_ += to.size();
  if (errand) {
    shared_get_ = {*errand, to.subspan(half), own, Clock::now() + kPatience};
    note_busy();
    settle_shared_get();
  } else {
    rail_.note_read();
    finish(own);
  }
  return true;
}

// It wakes nobody: a peer that sleeps or computes is not to help.
std::optional<Errand> ShmLane::ask_for_help(MutableBytes to, uint64_t from) {
  if (!outbound_ || outbound_->reader_sleeps() || owner_.is_sending()) {
    return std::nullopt;
  }
  const Errand errand{++errands_, static_cast<uint64_t>(getpid()), from, to.size()};
  const bool asked =
      outbound_->errand_state().open(errand, to) && outbound_->write(kErrand, bytes_of(errand), {});
  return asked ? std::optional(errand) : std::nullopt;
}

void ShmLane::settle_shared_get() {
  auto [errand, to, own, overdue] = *shared_get_;
  ErrandState& state = outbound_->errand_state();
  const ErrandState::Stage stage = state.close(errand);
  if (stage == ErrandState::kTaken &&
      (Clock::now() < overdue || (!state.revoke() && !rail_.is_gone(*neighbour_)))) {
    return;
  }
  if (stage != ErrandState::kDone && own.status == UCS_OK) {
    own.status = read(to, errand.from);
  }
  shared_get_.reset();
  rail_.note_read();
  finished_.push_back(own);
}

// The buffer is about to go back to its owner. This lasts at most as long as one write.
void ShmLane::await_helper() {
  while (shared_get_) {
    settle_shared_get();
    std::this_thread::yield();
  }
}

// The process id of a neighbour that is gone may be another's by now.
[[gnu::noinline]] void ShmLane::on_errand(Bytes message) {
  Errand errand{};
  if (!take(message, errand) || !message.empty()) {
    fail("malformed errand");
  } else if (state_ == State::kConnected && cma_ &&
             owner_.would_help_with({reinterpret_cast<std::byte*>(errand.from), errand.length}) &&
             !rail_.is_gone(*neighbour_) && inbound_->errand_state().take(errand)) {
    inbound_->errand_state().run(errand);
  }
}

}  // namespace ucxft::shm
