// Usage: net_peer DIRECTORY RANK
// One process of a job on the test network. It sleeps unless there is work, so that many fit on a
// core. It writes its address to DIRECTORY/RANK.address, takes commands from the FIFO
// DIRECTORY/RANK.in, and answers each in the FIFO DIRECTORY/replies once it is done.

#include <poll.h>

#include <iostream>
#include <iterator>
#include <sstream>

#include "resources.h"
#include "traffic.h"

namespace ucxft::network {
namespace {

using Clock = std::chrono::steady_clock;
using Kind = Traffic::Kind;
using Numbers = std::vector<unsigned>;
using Reply = std::optional<std::string>;  // none: not yet

// Asked again and again until it has the reply.
using Outcome = std::function<Reply()>;

constexpr unsigned kWindow = 32;

class Process {
 public:
  Process(std::string directory, unsigned rank)
      : directory_(std::move(directory)), rank_(rank), replies_(directory_ + "/replies") {}

  void run() {
    commands_ = open(file(rank_, ".in").c_str(), O_RDWR | O_NONBLOCK);
    traffic_.emplace(rank_);
    std::ofstream(file(rank_, ".address")) << traffic_->worker().address();
    reply("ok");
    for (;;) {
      const bool moved = traffic_->progress(receiving_);
      send_what_is_due();
      if (const Reply done = outcome_ ? outcome_() : std::nullopt) {
        outcome_ = nullptr;
        reply(*done);
      }
      if (wait(moved) && !obey()) {
        break;
      }
    }
    traffic_.reset();
    reply("ok");
  }

  void reply(const std::string& text) {
    replies_ << std::to_string(rank_) + " " + text + "\n" << std::flush;
  }

 private:
  [[nodiscard]] std::string file(unsigned rank, const char* suffix) const {
    return directory_ + "/" + std::to_string(rank) + suffix;
  }

  // True if there is a command.
  bool wait(bool moved) {
    std::array<pollfd, 2> watched{{{commands_, POLLIN}, {-1, POLLIN}}};
    check(ucp_worker_get_efd(traffic_->worker().get(), &watched[1].fd), "ucp_worker_get_efd");
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(next_send_ - Clock::now());
    const bool busy = moved || ucp_worker_arm(traffic_->worker().get()) != UCS_OK;
    poll(watched.data(), watched.size(), busy ? 0 : std::clamp<int64_t>(left.count(), 0, 1000));
    return watched[0].revents != 0;
  }

  void send_what_is_due() {
    if (Clock::now() < next_send_) {
      return;
    }
    next_send_ = Clock::now() + period_;
    for (auto& [rank, link] : traffic_->links()) {
      if (link.active && link.unfinished < kWindow && link.error == UCS_OK) {
        traffic_->send(link, Kind::kMixed);
      }
    }
  }

  template <typename Visitor>
  void for_each_active(Visitor visit) {
    for (auto& [rank, link] : traffic_->links()) {
      if (link.active) {
        visit(link);
      }
    }
  }

  // Ends with the first error of an active link, or when `done` holds for all of them.
  Outcome until_all(std::function<bool(Link&)> done) {
    return [this, done = std::move(done)]() -> Reply {
      bool all = true;
      ucs_status_t error = UCS_OK;
      for_each_active([&](Link& link) {
        all = all && done(link);
        error = link.error != UCS_OK ? link.error : error;
      });
      return error != UCS_OK ? Reply(ucs_status_string(error)) : all ? Reply("ok") : std::nullopt;
    };
  }

  // False for the last.
  bool obey() {
    std::string line;
    for (char next = 0; read(commands_, &next, 1) == 1 && next != '\n';) {
      line += next;
    }
    std::istringstream words(line);
    std::string command;
    words >> command;
    const Numbers numbers{std::istream_iterator<unsigned>(words), {}};
    if (command == "exit") {
      reply("ok");
      std::exit(0);  // NOLINT(concurrency-mt-unsafe): leaving without destroying is the point
    }
    if (command == "quit") {
      return false;
    }
    outcome_ = start(command, numbers);
    if (!outcome_) {
      reply(answer(command, numbers));
    }
    return true;
  }

  // The commands that take time. They concern the active links.
  Outcome start(const std::string& command, const Numbers& numbers) {
    if (command == "flow") {  // COUNT: until each has brought so many more messages
      std::map<Link*, uint64_t> goals;
      for_each_active([&](Link& link) { goals[&link] = link.received + numbers.at(0); });
      return until_all([goals](Link& link) { return link.received >= goals.at(&link); });
    }
    if (command == "settle") {  // until each one's next mark, and all before it, have come
      return [this, marked = until_all(
                        [this](Link& link) { return link.marks > 0 && traffic_->finished(); })] {
        const Reply done = marked();
        for_each_active([&](Link& link) { link.marks -= done == "ok" ? 1 : 0; });
        return done;
      };
    }
    if (command == "complete") {  // until our sends, flushes and closes have
      return until_all([](Link& link) { return link.unfinished == 0; });
    }
    if (command == "reported") {  // RANK: when its error handler ran, in ms since the epoch
      return [&link = traffic_->links().at(numbers.at(0))]() -> Reply {
        using namespace std::chrono_literals;
        return link.reported ? Reply(std::to_string(link.reported->time_since_epoch() / 1ms))
                             : std::nullopt;
      };
    }
    return nullptr;
  }

  std::string answer(const std::string& command, const Numbers& numbers) {
    if (command == "connect" || command == "connect_without_handler") {  // RANK...
      for (const unsigned rank : numbers) {
        std::ostringstream address;
        address << std::ifstream(file(rank, ".address")).rdbuf();
        if (rank != rank_) {
          traffic_->connect(rank, address.str(), command == "connect");
        }
      }
    } else if (command == "talk") {  // RANK...: the active links
      for (auto& [rank, link] : traffic_->links()) {
        link.active = std::ranges::count(numbers, rank) > 0;
      }
    } else if (command == "send") {  // PERIOD_MS
      period_ = std::chrono::milliseconds(numbers.at(0));
      next_send_ = Clock::now();
    } else if (command == "burst") {  // COUNT: short messages, whose sends complete at once
      for (unsigned i = 0; i < numbers.at(0); ++i) {
        for_each_active([&](Link& link) { traffic_->send(link, Kind::kShort); });
      }
    } else if (command == "mark") {  // stops sending
      next_send_ = Clock::time_point::max();
      for_each_active([&](Link& link) { traffic_->send(link, Kind::kMark); });
    } else if (command == "flush") {
      for_each_active([&](Link& link) { traffic_->flush(link); });
    } else if (command == "close") {
      for_each_active([&](Link& link) { traffic_->close(link); });
    } else if (command == "receive") {  // 0 or 1
      receiving_ = numbers.at(0) != 0;
    } else if (command == "lanes") {
      return std::to_string(traffic_->connected_lanes());
    } else if (command == "fork") {  // a child that only sleeps; the reply is its id
      const pid_t child = fork();
      if (child == 0) {
        sleep(60);
        _exit(0);
      }
      return std::to_string(child);
    } else if (command == "usage") {
      return std::to_string(open_descriptors()) + " " + std::to_string(heap_bytes()) + " " +
             std::to_string(mapped_bytes());
    } else if (command == "exhaust_descriptors") {
      return std::to_string(count_refusals(RLIMIT_NOFILE, open_descriptors(), 1));
    } else if (command == "exhaust_memory") {
      return std::to_string(count_refusals(RLIMIT_AS, mapped_bytes(), 1 << 19));
    } else {
      throw std::runtime_error("there is no command '" + command + "'");
    }
    return "ok";
  }

  std::string directory_;
  unsigned rank_;
  std::ofstream replies_;
  int commands_ = -1;
  std::optional<Traffic> traffic_;
  Outcome outcome_;
  bool receiving_ = true;
  Clock::duration period_{};
  Clock::time_point next_send_ = Clock::time_point::max();
};

}  // namespace
}  // namespace ucxft::network

int main(int count, char** arguments) {
  if (count != 3) {
    std::cerr << "Usage: net_peer DIRECTORY RANK\n";
    return 2;
  }
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // The log is read while it is written.
  ucxft::network::Process process(arguments[1], std::strtoul(arguments[2], nullptr, 10));
  try {
    process.run();
    return 0;
  } catch (const std::exception& error) {
    process.reply(std::string("failed: ") + error.what());
    return 1;
  }
}
