// The libc functions that stand between rdma-core and the kernel. Each passes the call on unless it
// names an RDMA path or one of the model's descriptors.
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "softnic/descriptor_roles.h"
#include "softnic/machine.h"

// Defines the symbol `name` under another C++ name, clear of libc's own declarations and macros.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define DECLARE_HOOK(result, name, parameters) \
  [[gnu::visibility("default")]] result hook##name parameters __asm__(#name)
#define HOOK(result, name, parameters)    \
  DECLARE_HOOK(result, name, parameters); \
  result hook##name parameters
// NOLINTEND(bugprone-macro-parentheses)
#define NEXT(name) next<hook##name>(#name)

namespace softnic {

DECLARE_HOOK(int, openat, (int directory, const char* path, int flags, ...));

namespace {

constexpr std::string_view kNodePrefix = "/dev/infiniband/uverbs";

template <auto Hook>
decltype(Hook) next(const char* name) {
  static std::atomic<void*> found;
  if (found == nullptr) {
    found = dlsym(RTLD_NEXT, name);
  }
  return reinterpret_cast<decltype(Hook)>(found.load());
}

bool starts_with(const char* path, std::string_view prefix) {
  return path != nullptr && std::strncmp(path, prefix.data(), prefix.size()) == 0;
}

bool has_devices() {
  return (Machine::exists() || std::getenv("SOFTNIC_NETDEVS") != nullptr) &&
         Machine::Locked()->sysfs() != nullptr;
}

// The path that really holds what `path` names.
class Redirected {
 public:
  explicit Redirected(const char* path) : path_(path) {
    if ((starts_with(path, "/sys/class/infiniband") || starts_with(path, "/dev/infiniband")) &&
        has_devices()) {
      const Machine::Locked machine;
      if (const Sysfs* sysfs = machine->sysfs()) {
        moved_ = sysfs->root().string() + path;
      }
    }
  }
  operator const char*() const { return moved_.empty() ? path_ : moved_.c_str(); }

 private:
  const char* path_;
  std::string moved_;
};

int fail_with(int error) {
  errno = error;
  return -1;
}

template <class Call>
int with_errno(Call call) {
  try {
    return call();
  } catch (const std::system_error& error) {
    return fail_with(error.code().value());
  } catch (const std::bad_alloc&) {
    return fail_with(ENOMEM);
  }
}

// The device whose node `path` is, if any.
std::optional<int> device_at(const char* path) {
  if (!starts_with(path, kNodePrefix) || !has_devices()) {
    return std::nullopt;
  }
  return static_cast<int>(std::strtol(path + kNodePrefix.size(), nullptr, 10));
}

int open_path(int directory, const char* path, int flags, mode_t mode) {
  if (const auto device = device_at(path)) {
    return with_errno([&] { return Machine::Locked()->open_node(*device, flags); });
  }
  return NEXT(openat)(directory, Redirected(path), flags, mode);
}

mode_t mode_argument(int flags, va_list arguments) {
  const bool creates = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  return creates ? va_arg(arguments, mode_t) : 0;
}

void pose_as_node(int device, struct stat& status) {
  status.st_mode = S_IFCHR | 0666;
  status.st_rdev = makedev(kNodeMajor, kFirstNodeMinor + device);
}

int stat_path(const char* path, struct stat* status, int flags = 0) {
  const int result = fstatat(AT_FDCWD, Redirected(path), status, flags);
  if (const auto device = result == 0 ? device_at(path) : std::nullopt) {
    pose_as_node(*device, *status);
  }
  return result;
}

int stat_descriptor(int fd, struct stat* status) {
  const int result = fd < 0 ? fail_with(EBADF) : fstatat(fd, "", status, AT_EMPTY_PATH);
  if (const Role role = role_of(fd); result == 0 && role.kind == Role::kNode) {
    pose_as_node(role.device, *status);
  }
  return result;
}

}  // namespace

HOOK(int, open, (const char* path, int flags, ...)) {
  va_list arguments;
  va_start(arguments, flags);
  const mode_t mode = mode_argument(flags, arguments);
  va_end(arguments);
  return open_path(AT_FDCWD, path, flags, mode);
}
[[gnu::alias("open")]] DECLARE_HOOK(int, open64, (const char* path, int flags, ...));
HOOK(int, openat, (int directory, const char* path, int flags, ...)) {
  va_list arguments;
  va_start(arguments, flags);
  const mode_t mode = mode_argument(flags, arguments);
  va_end(arguments);
  return open_path(directory, path, flags, mode);
}
HOOK(int, __openat_2, (int directory, const char* path, int flags)) {
  return open_path(directory, path, flags, 0);
}
HOOK(int, __open_2, (const char* path, int flags)) { return open_path(AT_FDCWD, path, flags, 0); }

HOOK(FILE*, fopen, (const char* path, const char* mode)) {
  return NEXT(fopen)(Redirected(path), mode);
}
HOOK(FILE*, fopen64, (const char* path, const char* mode)) {
  return NEXT(fopen64)(Redirected(path), mode);
}
HOOK(DIR*, opendir, (const char* path)) { return NEXT(opendir)(Redirected(path)); }
HOOK(int, access, (const char* path, int mode)) { return NEXT(access)(Redirected(path), mode); }
HOOK(ssize_t, readlink, (const char* path, char* target, size_t size)) {
  return NEXT(readlink)(Redirected(path), target, size);
}
HOOK(char*, realpath, (const char* path, char* resolved)) {
  // dlsym may find the old version of realpath, which cannot allocate.
  return resolved == nullptr ? canonicalize_file_name(Redirected(path))
                             : NEXT(realpath)(Redirected(path), resolved);
}
HOOK(char*, __realpath_chk, (const char* path, char* resolved, size_t size)) {
  return NEXT(__realpath_chk)(Redirected(path), resolved, size);
}

// Libraries built for a glibc before 2.33, as conda-forge's are, call the __x forms.
HOOK(int, stat, (const char* path, struct stat* status)) { return stat_path(path, status); }
HOOK(int, stat64, (const char* path, struct stat* status)) { return stat_path(path, status); }
HOOK(int, __xstat, (int, const char* path, struct stat* status)) { return stat_path(path, status); }
HOOK(int, lstat, (const char* path, struct stat* status)) {
  return stat_path(path, status, AT_SYMLINK_NOFOLLOW);
}
HOOK(int, __lxstat, (int, const char* path, struct stat* status)) {
  return stat_path(path, status, AT_SYMLINK_NOFOLLOW);
}
HOOK(int, fstat, (int fd, struct stat* status)) { return stat_descriptor(fd, status); }
HOOK(int, fstat64, (int fd, struct stat* status)) { return stat_descriptor(fd, status); }
HOOK(int, __fxstat, (int, int fd, struct stat* status)) { return stat_descriptor(fd, status); }

// Without RDMA netlink, libibverbs looks for devices in sysfs.
HOOK(int, socket, (int domain, int type, int protocol)) {
  if (domain == AF_NETLINK && protocol == NETLINK_RDMA && has_devices()) {
    return fail_with(EPROTONOSUPPORT);
  }
  return NEXT(socket)(domain, type, protocol);
}

// The node is a memory file, so ioctl() fails with ENOTTY and libibverbs writes its commands.
HOOK(ssize_t, write, (int fd, const void* data, size_t size)) {
  if (role_of(fd).kind != Role::kNode) {
    return NEXT(write)(fd, data, size);
  }
  return with_errno([&] {
    Machine::Locked()->execute(fd, {static_cast<const std::byte*>(data), size});
    return static_cast<int>(size);
  });
}

HOOK(int, close, (int fd)) {
  // A vforked child shares its parent's memory, and must change nothing in it.
  if (role_of(fd).kind != Role::kOther && Machine::exists()) {
    Machine::Locked()->close_descriptor(fd);
  }
  return NEXT(close)(fd);
}

}  // namespace softnic
