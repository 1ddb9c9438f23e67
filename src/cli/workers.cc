#include "workers.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <span>
#include <system_error>

#include "ucxft/detail/file_descriptor.h"
#include "ucxft/detail/status_socket.h"
#include "ucxft/detail/text.h"

namespace ucxft::cli {
namespace {

using nlohmann::json;
using Clock = std::chrono::steady_clock;

// The keeper answers for a worker that computes, so only a stopped process takes this long.
constexpr auto kPatience = std::chrono::seconds(2);
constexpr size_t kMostAtOnce = 256;

// Root reads what any user's process says.
json parse_printable(const std::string& text) {
  return json::parse(text, [](int /*depth*/, json::parse_event_t /*event*/, json& value) {
    if (value.is_string()) {
      value = printable(value.get<std::string>());
    }
    return true;
  });
}

WorkerStatus read_worker(const std::string& socket, const SignedDatagram& datagram) {
  const json reply = parse_printable(datagram.text);
  if (reply.at("version") != kStatusVersion) {
    throw std::runtime_error("it runs another version of ucxft, whose command you need");
  }
  if (reply.contains("error")) {
    throw std::runtime_error(reply.at("error").get<std::string>());
  }
  return {.socket = socket,
          .pid = datagram.sender.pid,
          .uid = datagram.sender.uid,
          .job = reply.at("job"),
          .program = reply.at("program"),
          .rails = reply.at("rails"),
          .known = reply.at("known"),
          .chosen = reply.at("chosen"),
          .refusal = reply.value("refusal", ""),
          .doubt = reply.value("doubt", "")};
}

std::string problem(const std::string& socket, const std::string& what) {
  const size_t start = socket.find('/', kStatusSocketPrefix.size()) + 1;
  return printable("process " + socket.substr(start, socket.find('/', start) - start) + ": " +
                   what);
}

// Each has a socket of its own, as one would queue only a few replies. None if it has ended.
FileDescriptor send_request(const std::string& worker, const std::string& request) {
  FileDescriptor own(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int on = 1;
  if (!own || setsockopt(own.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof(on)) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot open a socket");
  }
  const AbstractName name(worker);
  const bool ended = connect(own.get(), name.get(), name.size) != 0 ||
                     (send(own.get(), request.data(), request.size(), 0) < 0 && errno != EAGAIN);
  return ended ? FileDescriptor() : std::move(own);
}

void ask_some(std::span<const std::string> workers, const std::string& request, Answers& answers) {
  std::vector<FileDescriptor> sockets;
  for (const std::string& worker : workers) {
    sockets.push_back(send_request(worker, request));
  }
  const auto deadline = Clock::now() + kPatience;
  for (size_t i = 0; i < workers.size(); ++i) {
    if (!sockets[i]) {
      continue;
    }
    pollfd readable{sockets[i].get(), POLLIN, 0};
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    poll(&readable, 1, std::max<int>(left.count(), 0));
    const auto reply = SignedDatagram::receive(sockets[i].get());
    try {
      // Anybody can take a name that looks like ours.
      if (reply && (getuid() == 0 || reply->sender.uid == getuid())) {
        answers.workers.push_back(read_worker(workers[i], *reply));
      } else if (const AbstractName name(workers[i]);
                 !reply && connect(sockets[i].get(), name.get(), name.size) == 0) {
        answers.problems.push_back(problem(workers[i], "it does not answer. Is it stopped?"));
      }
    } catch (const std::exception& error) {
      answers.problems.push_back(problem(workers[i], error.what()));
    }
  }
}

}  // namespace

std::vector<std::string> find_workers() {
  std::ifstream table("/proc/net/unix");
  if (!table) {
    throw std::system_error(errno, std::generic_category(), "cannot read /proc/net/unix");
  }
  const std::string wanted = " @" + std::string(kStatusSocketPrefix) +
                             (getuid() == 0 ? "" : std::to_string(getuid()) + "/");
  std::vector<std::string> sockets;
  for (std::string line; std::getline(table, line);) {
    if (const size_t start = line.find(wanted); start != std::string::npos) {
      sockets.push_back(line.substr(start + 2));
    }
  }
  std::ranges::sort(sockets);
  // The table may change while it is read.
  sockets.erase(std::ranges::unique(sockets).begin(), sockets.end());
  return sockets;
}

Answers ask_workers(const std::vector<std::string>& sockets, const std::string& request,
                    const std::vector<std::string>& rails, std::chrono::milliseconds within) {
  const std::string text =
      json{{"request", request}, {"rails", rails}, {"within_ms", within.count()}}.dump(
          -1, ' ', false, json::error_handler_t::replace);
  Answers answers;
  for (size_t done = 0; done < sockets.size(); done += kMostAtOnce) {
    ask_some(std::span(sockets).subspan(done, std::min(kMostAtOnce, sockets.size() - done)), text,
             answers);
  }
  return answers;
}

void keep_job(std::vector<WorkerStatus>& workers, const std::string& job) {
  if (job.empty()) {
    return;
  }
  std::erase_if(workers, [&](const WorkerStatus& worker) { return worker.job != job; });
  if (workers.empty()) {
    throw std::runtime_error("no job '" + job + "' runs on this host; 'ucxft status' lists them");
  }
}

void report_problems(const Answers& answers) {
  for (const std::string& line : answers.problems) {
    std::cerr << "ucxft: " << line << '\n';
  }
}

}  // namespace ucxft::cli
