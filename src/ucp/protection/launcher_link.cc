#include "ucp/protection/launcher_link.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <vector>

#include "common/sockaddr.h"
#include "ucxft/detail/file_descriptor.h"

namespace ucxft::protection {
namespace {

namespace fs = std::filesystem;

bool is_launcher(const std::string& program) {
  constexpr std::array kNames{"mpirun", "mpiexec", "oshrun", "shmemrun", "prte", "orte", "hydra"};
  return std::ranges::any_of(kNames, [&](const char* name) { return program.starts_with(name); });
}

// As /proc names them: socket:[INODE]. A rank may be some scripts away from its launcher.
std::set<std::string> sockets_of_launchers() {
  std::set<std::string> descriptors;
  for (pid_t pid = getppid(); pid > 1;) {
    const fs::path process = "/proc/" + std::to_string(pid);
    std::string stat;  // PID (PROGRAM) STATE PARENT ...
    std::getline(std::ifstream(process / "stat"), stat);
    if (is_launcher(stat.substr(stat.find('(') + 1))) {
      std::error_code ignored;
      for (const auto& descriptor : fs::directory_iterator(process / "fd", ignored)) {
        descriptors.insert(fs::read_symlink(descriptor, ignored));
      }
    }
    char state = 0;
    pid = 0;
    std::istringstream(stat.substr(stat.rfind(')') + 1)) >> state >> pid;
  }
  return descriptors;
}

// /proc/net has ADDRESS:PORT, the address as one or four hexadecimal words in the host's order.
IpAddress parse_address(const std::string& text) {
  constexpr size_t kDigits = 8;
  std::array<uint32_t, 4> words{};
  const size_t count = std::min(text.find(':'), text.size()) / kDigits;
  for (size_t i = 0; i < std::min(count, words.size()); ++i) {
    std::from_chars(&text[i * kDigits], &text[(i + 1) * kDigits], words[i], 16);
  }
  return count == 1 ? mapped({words[0]}) : std::bit_cast<IpAddress>(words);
}

using Interfaces = std::map<IpAddress, std::string>;

Interfaces own_interfaces() {
  Interfaces interfaces;
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) {
    return interfaces;
  }
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> list(first, freeifaddrs);
  for (const ifaddrs* item = first; item != nullptr; item = item->ifa_next) {
    const sockaddr* address = item->ifa_addr;
    if (address != nullptr && (address->sa_family == AF_INET || address->sa_family == AF_INET6)) {
      const std::string label = item->ifa_name;  // eth0, or eth0:1
      interfaces[ip_of(*address)] = label.substr(0, label.find(':'));
    }
  }
  return interfaces;
}

std::vector<IpAddress> local_ends_of_launchers(const Interfaces& own) {
  const std::set<std::string> sockets = sockets_of_launchers();
  std::vector<IpAddress> ends;
  for (const char* table : {"/proc/self/net/tcp", "/proc/self/net/tcp6"}) {
    std::ifstream file(table);
    for (std::string line; !sockets.empty() && std::getline(file, line);) {
      enum Column { kLocal = 1, kRemote = 2, kState = 3, kInode = 9 };
      constexpr std::string_view kEstablished = "01";
      std::array<std::string, kInode + 1> row;
      std::istringstream columns(line);
      std::ranges::for_each(row, [&](std::string& column) { columns >> column; });
      if (row[kState] == kEstablished && sockets.contains("socket:[" + row[kInode] + "]") &&
          !own.contains(parse_address(row[kRemote]))) {
        ends.push_back(parse_address(row[kLocal]));
      }
    }
  }
  return ends;
}

// Slurm's daemon belongs to root, so its sockets are hidden, but it tells where srun is.
// Connecting a datagram socket chooses a route, and sends nothing.
IpAddress local_end_towards_srun() {
  const char* text = std::getenv("SLURM_LAUNCH_NODE_IPADDR");
  IpAddress srun{};
  if (in_addr ipv4{}; text != nullptr && inet_pton(AF_INET, text, &ipv4) == 1) {
    srun = mapped(ipv4);
  } else if (text == nullptr || inet_pton(AF_INET6, text, srun.data()) != 1) {
    return {};
  }
  Sockaddr remote(srun, 1);
  const FileDescriptor route(socket(remote.family(), SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (connect(route.get(), remote.get(), remote.size()) != 0) {
    return {};
  }
  return ip_of(*Sockaddr::of_socket(route.get()).get());
}

}  // namespace

std::set<std::string> launcher_interfaces() {
  const Interfaces own = own_interfaces();
  std::vector<IpAddress> ends = local_ends_of_launchers(own);
  ends.push_back(local_end_towards_srun());
  std::set<std::string> names;
  for (const IpAddress& end : ends) {
    if (const auto interface = own.find(end); interface != own.end()) {
      names.insert(interface->second);
    }
  }
  return names;
}

}  // namespace ucxft::protection
