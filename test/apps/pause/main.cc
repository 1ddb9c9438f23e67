// Times operation after operation, until SIGTERM, and prints the longest.

#include <arpa/inet.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <stdexcept>
#include <thread>
#include <vector>

#include "probe.h"

namespace ucxft::apps {
namespace {

using namespace std::chrono_literals;

constexpr uint16_t kPort = 13338;
constexpr unsigned kMostSeconds = 20;

volatile std::sig_atomic_t stop = 0;

double longest_of(const Operation& operation, const std::function<bool()>& done) {
  std::chrono::duration<double, std::milli> longest{};
  while (!done()) {
    const auto start = std::chrono::steady_clock::now();
    operation();
    longest = std::max<decltype(longest)>(longest, std::chrono::steady_clock::now() - start);
    std::this_thread::sleep_for(100us);
  }
  return longest.count();
}

void measure(const Operation& operation) {
  std::signal(SIGTERM, [](int) { stop = 1; });
  longest_of(operation, [left = 100]() mutable { return --left == 0; });  // Every path connects.
  std::puts("ready");
  std::fflush(stdout);
  std::printf("%.2f\n", longest_of(operation, [] { return stop != 0; }));
}

void run(const std::vector<std::string>& words) {
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(kPort)};
  if (words.size() != 3 || inet_pton(AF_INET, words[2].c_str(), &address.sin_addr) != 1) {
    throw std::invalid_argument("expected client|server mptcp|nobody|sender|receiver ADDRESS");
  }
  alarm(kMostSeconds);
  const bool mptcp = words[1] == "mptcp";
  if (words[0] == "server") {
    mptcp ? serve_mptcp(address) : serve_ucp(address, words[1]);
  } else {
    measure(mptcp ? connect_mptcp(address) : connect_ucp(address, words[1]));
  }
}

}  // namespace
}  // namespace ucxft::apps

int main(int argc, char** argv) {
  try {
    ucxft::apps::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "pause_probe: %s\n", error.what());
    return 1;
  }
}
