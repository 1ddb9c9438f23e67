// The PMI-1 wire protocol, of MPICH's mpiexec and of srun --mpi=pmi2: a line out, a line back.

#include <sys/socket.h>
#include <sys/stat.h>

#include <cstdlib>
#include <map>
#include <sstream>
#include <stdexcept>

#include "exchange.h"

namespace ucxft::inspect {
namespace {

// Slurm reads lines of 1,024 bytes, whatever it says of its longest value.
constexpr size_t kPieceSize = 640;
constexpr char kMore = '+';
constexpr char kLast = '.';

int number_in(const char* variable) {
  const char* text = getenv(variable);
  int number = -1;
  return text != nullptr && std::istringstream(text) >> number ? number : -1;
}

class Pmi final : public Exchange {
 public:
  explicit Pmi(int socket) : socket_(socket) {
    if (number_in("PMI_RANK") < 0 || number_in("PMI_RANK") >= number_in("PMI_SIZE")) {
      throw std::runtime_error("the launcher set PMI_FD without a valid PMI_RANK and PMI_SIZE");
    }
    rank_ = number_in("PMI_RANK");
    size_ = number_in("PMI_SIZE");
    ask("init pmi_version=1 pmi_subversion=1");
    store_ = ask("get_my_kvsname")["kvsname"];
  }

  void put(const std::string& key, const std::string& value) override {
    for (size_t at = 0; at <= value.size(); at += kPieceSize) {
      ask("put " + piece(rank_, key, at) + " value=" + value.substr(at, kPieceSize) +
          (at + kPieceSize <= value.size() ? kMore : kLast));
    }
  }

  void fence() override { ask("barrier_in"); }

  std::string get(unsigned rank, const std::string& key) override {
    std::string value;
    for (bool more = true; more; value.pop_back()) {
      const std::string next = ask("get " + piece(rank, key, value.size()))["value"];
      more = next.size() == kPieceSize + 1 && next.back() == kMore;
      if (!more && !next.ends_with(kLast)) {
        throw std::runtime_error("the launcher returned a damaged value for " + key);
      }
      value += next;
    }
    return value;
  }

  void leave() override { ask("finalize"); }

 private:
  [[nodiscard]] std::string piece(unsigned rank, const std::string& key, size_t at) const {
    return "kvsname=" + store_ + " key=" + key + "-" + std::to_string(rank) + "-" +
           std::to_string(at);
  }

  std::map<std::string, std::string> ask(const std::string& command) const {
    const std::string request = "cmd=" + command + "\n";
    const std::string name = command.substr(0, command.find(' '));
    bool open = send(socket_, request.data(), request.size(), MSG_NOSIGNAL) == std::ssize(request);
    std::string reply;
    while (open && !reply.ends_with('\n')) {
      char buffer[1024];
      const ssize_t size = recv(socket_, buffer, sizeof(buffer), 0);
      open = size > 0 || (size < 0 && errno == EINTR);
      reply.append(buffer, std::max<ssize_t>(size, 0));
    }
    if (!open) {
      throw std::runtime_error("the launcher closed its connection during PMI's " + name);
    }
    reply.pop_back();
    std::map<std::string, std::string> fields{{"rc", "0"}};
    std::istringstream words(reply);
    for (std::string word; words >> word;) {
      fields[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
    }
    if (fields["rc"] != "0") {
      throw std::runtime_error("the launcher refused PMI's " + name + ": " + reply);
    }
    return fields;
  }

  int socket_;
  std::string store_;
};

}  // namespace

std::unique_ptr<Exchange> join_pmi() {
  // A launcher that was started inside another's job passes the variable on, but not the socket.
  const int socket = number_in("PMI_FD");
  struct stat status{};
  if (fstat(socket, &status) != 0 || !S_ISSOCK(status.st_mode)) {
    return nullptr;
  }
  return std::make_unique<Pmi>(socket);
}

}  // namespace ucxft::inspect
