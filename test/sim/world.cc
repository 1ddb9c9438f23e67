#include "sim/world.h"

#include <array>
#include <cinttypes>
#include <cstdarg>
#include <cstdio>
#include <string_view>

#include "common/log.h"

namespace ucxft::sim {

Mark failovers("failovers");
Mark replays("operations replayed");
Mark operations("operations");

namespace {

// Branches of the product that show in its log.
Mark logged[]{Mark("cause=\"carrier lost\""),
              Mark("cause=\"silent hole\""),
              Mark("cause=\"stalled on a live path\""),
              Mark("cause=\"peer: "),
              Mark("to=none"),
              Mark("ucxft recovery:"),
              Mark("ucxft waiting:"),
              Mark("nothing listens"),
              Mark("no path within"),
              Mark("it gave up on us"),
              Mark("could not be decided")};

void print_line(FILE* stream, const char* format, va_list arguments) {
  fprintf(stream, "%12.3f ms  ", to_milliseconds(now() - Time(1h)));
  vfprintf(stream, format, arguments);
  fputc('\n', stream);
}

ucs_log_func_rc_t on_log(const char* /*file*/, unsigned /*line*/, const char* /*function*/,
                         ucs_log_level_t level, const ucs_log_component_config_t* /*component*/,
                         const char* format, va_list arguments) {
  std::array<char, 512> buffer;
  vsnprintf(buffer.data(), buffer.size(), format, arguments);
  const std::string_view line = buffer.data();
  trace("%s", buffer.data());
  failovers.count += line.starts_with("ucxft failover:") ? 1 : 0;
  for (Mark& mark : logged) {
    mark.count += line.find(mark.name) != std::string_view::npos ? 1 : 0;
  }
  SIM_CHECK(level > UCS_LOG_LEVEL_ERROR || world().may_log_errors, "an error is logged: %s",
            buffer.data());
  return UCS_LOG_FUNC_RC_STOP;
}

}  // namespace

std::vector<Mark*>& Mark::all() {
  static std::vector<Mark*> marks;
  return marks;
}

World::World(uint64_t run_seed) : random(Random(run_seed).next()), seed(run_seed) {
  current_ = this;
  ucs_log_push_handler(on_log);
  ucs_global_opts.log_component.log_level = UCS_LOG_LEVEL_DIAG;  // or a flood is cut short
}

World::~World() { ucs_log_pop_handler(); }

void World::at(Time when, std::function<void()> event) {
  events_.push_back({std::max(when, now_), ++scheduled_, std::move(event)});
  std::push_heap(events_.begin(), events_.end());
}

void World::run_for(Duration time) {
  const Time end = now_ + time;
  while (!events_.empty() && events_.front().when <= end) {
    SIM_CHECK(--events_left > 0, "the run spins");
    std::pop_heap(events_.begin(), events_.end());
    const Event event = std::move(events_.back());
    events_.pop_back();
    now_ = event.when;
    record(now_.time_since_epoch().count());
    event.run();
  }
  now_ = std::max(now_, end);
}

bool World::run_until(const std::function<bool()>& done, Duration period, Duration limit) {
  for (const Time deadline = now_ + limit; !done(); run_for(period)) {
    if (now_ >= deadline) {
      return false;
    }
  }
  return true;
}

void fail(const char* format, ...) {
  fflush(stdout);
  fprintf(stderr, "FAILED with seed %" PRIu64 ":\n", world().seed);
  va_list arguments;
  va_start(arguments, format);
  print_line(stderr, format, arguments);
  va_end(arguments);
  std::_Exit(1);
}

void trace(const char* format, ...) {
  if (World::tracing) {
    va_list arguments;
    va_start(arguments, format);
    print_line(stdout, format, arguments);
    va_end(arguments);
  }
}

}  // namespace ucxft::sim
