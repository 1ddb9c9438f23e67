#pragma once

// One run's virtual clock, events and randomness, and how it reports what it reached or found.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "common/clock.h"

namespace ucxft::sim {

using namespace std::chrono_literals;

// SplitMix64. The standard distributions differ between libraries, so a seed would not travel.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
  }

  uint64_t below(uint64_t limit) { return static_cast<__uint128_t>(next()) * limit >> 64; }
  uint64_t between(uint64_t least, uint64_t most) { return least + below(most - least + 1); }
  bool percent(unsigned chance) { return below(100) < chance; }

  // Each power of two in the range is as likely as any other.
  uint64_t spread(uint64_t least, uint64_t most) {
    const uint64_t top = uint64_t{1} << between(std::bit_width(least), std::bit_width(most));
    return between(std::max(least, top / 2), std::min(most, top - 1));
  }
  Duration spread(Duration least, Duration most) {
    return Duration(spread(least.count(), most.count()));
  }

  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  auto& pick(auto& items) { return items[below(items.size())]; }

 private:
  uint64_t state_;
};

// Counts a branch over all runs. Each is a global, and a run of CI length must reach them all.
struct Mark {
  explicit Mark(const char* what) : name(what) { all().push_back(this); }
  static std::vector<Mark*>& all();

  const char* name;
  uint64_t count = 0;
};

extern Mark failovers;  // one for each end of a lane that had been in service
extern Mark replays;
extern Mark operations;

// There is one at a time.
class World {
 public:
  explicit World(uint64_t seed);
  World(const World&) = delete;
  ~World();

  static World& current() { return *current_; }
  static inline bool tracing = false;

  [[nodiscard]] Time now() const { return now_; }
  void at(Time when, std::function<void()> event);

  // Both may be called from inside an event, as a process that blocks does. The second looks at
  // `done` every `period`, and is false if the deadline came first.
  void run_for(Duration time);
  [[nodiscard]] bool run_until(const std::function<bool()>& done, Duration period, Duration limit);

  // Two runs that did the same have the same hash.
  void record(uint64_t value) { hash_ = (hash_ ^ value) * 0x100000001b3; }
  [[nodiscard]] uint64_t hash() const { return hash_; }

  Random random;
  const uint64_t seed;
  uint64_t events_left = 20'000'000;  // so that a run that spins fails
  bool may_log_errors = false;

 private:
  struct Event {
    Time when;
    uint64_t number;
    std::function<void()> run;

    bool operator<(const Event& other) const {
      return std::pair(when, number) > std::pair(other.when, other.number);
    }
  };

  static inline World* current_ = nullptr;

  Time now_{1h};
  uint64_t hash_ = 0xcbf29ce484222325;
  uint64_t scheduled_ = 0;
  std::vector<Event> events_;
};

inline World& world() { return World::current(); }
inline Random& dice() { return world().random; }
inline Time now() { return world().now(); }
inline void after(Duration delay, std::function<void()> event) {
  world().at(now() + delay, std::move(event));
}

// Names the seed and ends the program.
[[noreturn, gnu::format(printf, 1, 2)]] void fail(const char* format, ...);
[[gnu::format(printf, 1, 2)]] void trace(const char* format, ...);

#define SIM_CHECK(condition, ...) ((condition) ? void() : ::ucxft::sim::fail(__VA_ARGS__))

// What operator new has handed out and not got back, and its highest value since it was last reset.
struct Heap {
  static inline size_t in_use = 0;
  static inline size_t peak = 0;
};

}  // namespace ucxft::sim
