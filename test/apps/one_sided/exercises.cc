#include "exercises.h"

#include <mpi.h>

#include <algorithm>
#include <atomic>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "support.h"

namespace ucxft::apps {
namespace {

constexpr int kShelfTag = 0;
constexpr int kParcelTag = 1;
constexpr int kVisitTag = 2;

std::span<std::byte> bytes_of(Word& word) { return std::as_writable_bytes(std::span(&word, 1)); }
Word load(Word& word) { return std::atomic_ref(word).load(); }

void expect(const std::string& what, Word seen, Word expected) {
  if (seen != expected) {
    fail(what + " is " + std::to_string(seen) + ", not " + std::to_string(expected));
  }
}

// Who works with whom in one round of an exercise. All pairs and owners come up in turn.
struct Round {
  const uint64_t number;
  const int size = world_size();
  const int rank = world_rank();

  // In a pairwise exercise, every rank has one target and one origin.
  const int distance = 1 + number % (size - 1);
  const int target = (rank + distance) % size;
  const int origin = (rank + size - distance) % size;

  // In the others, all ranks work on the memory of one.
  const int owner = number % size;
  const Word earlier_rounds_of_owner = number / size;
};

class OneSided : public Workload {
 public:
  OneSided(std::unique_ptr<Window> window, Tally& tally, bool busy_targets)
      : window_(std::move(window)), tally_(tally), busy_targets_(busy_targets) {}

  void step(uint64_t number) override {
    pass_parcel({number});
    raise_flags({number});
    constexpr uint64_t kTurns = 4;
    const Round round{number / kTurns};
    switch (number % kTurns) {
      case 0:
        return put_and_get_back(round);
      case 1:
        return count(round);
      case 2:
        return count_under_lock(round);
      default:
        return busy_targets_ ? visit_busy_owner(round) : void();
    }
  }

 private:
  void accept(const MessageId& id, SizeRange sizes, std::span<const std::byte> buffer) {
    const auto received = buffer.first(content_of(id, sizes).size());
    verify(id, sizes, received);
    ++tally_.messages;
    tally_.bytes += received.size();
  }

  // Put, fence, flag: whoever sees the flag sees the data. The flag is a put or an atomic.
  void pass_parcel(const Round& round) {
    const SizeRange sizes{1, memory_.parcel.size()};
    Word parcels = round.number + 1;
    window_->put(round.target, memory_.parcel.data(),
                 content_of({kParcelTag, round.rank, round.target, round.number}, sizes));
    window_->fence(round.target);
    if (round.number % 2 == 0) {
      window_->put(round.target, &memory_.parcels, bytes_of(parcels));
    } else {
      window_->increment(round.target, memory_.parcels);
    }
    window_->wait(memory_.parcels, parcels);
    accept({kParcelTag, round.origin, round.rank, round.number}, sizes, memory_.parcel);
    window_->flush();
  }

  // The target lowers each flag as soon as it sees it, so a put that is repeated leaves one raised.
  void raise_flags(const Round& round) {
    Word raised = 1;
    auto& bank = memory_.flag_banks[round.number % 2];
    for (Word& flag : bank) {
      window_->put(round.target, &flag, bytes_of(raised));
    }
    for (Word& flag : bank) {
      window_->wait(flag, raised);
      std::atomic_ref(flag).store(0);
    }
    window_->flush();
    for (Word& flag : memory_.flag_banks[(round.number + 1) % 2]) {
      expect("a flag that was lowered in round " + std::to_string(round.number - 1), load(flag), 0);
    }
  }

  void put_and_get_back(const Round& round) {
    const size_t shelves = memory_.shelves.size();
    const SizeRange sizes{1, memory_.shelves[0].size()};
    const auto id = [&](size_t shelf) {
      return MessageId{kShelfTag, round.rank, round.target, round.number * shelves + shelf};
    };
    std::vector<std::span<std::byte>> buffers;
    for (size_t i = 0; i < shelves; ++i) {
      const auto content = content_of(id(i), sizes);
      buffers.emplace_back(&staging_[i * sizes.largest], content.size());
      std::ranges::copy(content, buffers[i].begin());
      window_->put(round.target, memory_.shelves[i].data(), buffers[i]);
    }
    window_->flush();
    for (size_t i = 0; i < shelves; ++i) {
      // Also exposes a replay that reads the buffer of a put which was reported complete.
      std::ranges::fill(buffers[i], std::byte{0xdd});
      window_->get(round.target, memory_.shelves[i].data(), buffers[i]);
    }
    window_->flush();
    for (size_t i = 0; i < shelves; ++i) {
      accept(id(i), sizes, buffers[i]);
    }
  }

  // All ranks add to one counter, and each of its values is returned exactly once.
  void count(const Round& round) {
    std::array<Word, 4> mine{};
    for (Word& value : mine) {
      window_->increment(round.owner, memory_.posted_count);
      value = window_->fetch_increment(round.owner, memory_.fetched_count);
    }
    window_->flush();

    std::vector<Word> all(mine.size() * round.size);
    MPI_Allgather(mine.data(), mine.size(), MPI_UINT64_T, all.data(), mine.size(), MPI_UINT64_T,
                  MPI_COMM_WORLD);
    std::ranges::sort(all);
    Word next = round.earlier_rounds_of_owner * all.size();
    for (const Word value : all) {
      expect("the counter's next fetched value", value, next++);
    }
    if (round.rank == round.owner) {
      expect("the sum of the posted additions", load(memory_.posted_count), next);
    }
  }

  // Adding by get and put loses counts unless the lock excludes.
  void count_under_lock(const Round& round) {
    const Word me = round.rank + 1;
    while (window_->compare_swap(round.owner, memory_.lock, 0, me) != 0) {
      drive_progress();  // The owner's own attempts need not serve the holder.
    }
    Word count = 0;
    window_->get(round.owner, &memory_.guarded_count, bytes_of(count));
    window_->flush();
    ++count;
    window_->put(round.owner, &memory_.guarded_count, bytes_of(count));
    window_->fence(round.owner);
    expect("the lock's holder", window_->compare_swap(round.owner, memory_.lock, me, 0), me);
    window_->flush();

    MPI_Barrier(MPI_COMM_WORLD);
    if (round.rank == round.owner) {
      expect("the count under the lock", load(memory_.guarded_count),
             (round.earlier_rounds_of_owner + 1) * round.size);
    }
  }

  // The owner computes, or only tests a word, until the others have finished with its memory.
  void visit_busy_owner(const Round& round) {
    if (round.rank == round.owner) {
      const Word visits = (round.earlier_rounds_of_owner + 1) * (round.size - 1);
      const bool tests = round.earlier_rounds_of_owner % 2 == 1;
      while (tests ? !window_->test(memory_.visits, visits) : load(memory_.visits) != visits) {
        std::this_thread::yield();
      }
      return;
    }
    const SizeRange sizes{1, memory_.shelves[0].size() / round.size};
    const MessageId id{kVisitTag, round.rank, round.owner, round.number};
    const auto content = content_of(id, sizes);
    std::byte* place = &memory_.shelves[0][round.rank * sizes.largest];
    window_->put(round.owner, place, content);
    window_->flush();
    window_->get(round.owner, place, std::span(staging_).first(content.size()));
    window_->flush();
    accept(id, sizes, staging_);
    window_->fetch_increment(round.owner, memory_.visits);
  }

  const std::unique_ptr<Window> window_;
  Exposed& memory_ = window_->memory();
  Tally& tally_;
  const bool busy_targets_;
  std::vector<std::byte> staging_ = std::vector<std::byte>(sizeof(Exposed::shelves));
};

}  // namespace

std::unique_ptr<Workload> one_sided_workload(std::unique_ptr<Window> window, Tally& tally,
                                             bool busy_targets) {
  return std::make_unique<OneSided>(std::move(window), tally, busy_targets);
}

}  // namespace ucxft::apps
