#include "preload.h"

#include <elf.h>
#include <link.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "environment.h"
#include "programs.h"

namespace ucxft::cli {
namespace {

std::string find_library(const char* name) {
  std::string library = own_library(name);
  if (access(library.c_str(), R_OK) != 0) {
    throw std::runtime_error("cannot read the library " + library + ": build or install it");
  }
  if (library.find_first_of(": ") != std::string::npos) {
    throw std::runtime_error("LD_PRELOAD cannot name a path with a space or a colon: " + library);
  }
  return library;
}

bool is_static_executable(std::ifstream& file) {
  ElfW(Ehdr) header{};
  file.read(reinterpret_cast<char*>(&header), sizeof(header));
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_entry == 0) {
    return false;
  }
  file.seekg(static_cast<std::streamoff>(header.e_phoff));
  for (ElfW(Phdr) segment{}; header.e_phnum-- > 0;) {
    if (!file.read(reinterpret_cast<char*>(&segment), sizeof(segment)) ||
        segment.p_type == PT_INTERP) {
      return false;
    }
  }
  return true;
}

// A static wrapper, as container runtimes are, passes the preload on. One that has MPI inside
// names its first call in an error message, even when it is stripped.
bool is_static_mpi_program(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!is_static_executable(file)) {
    return false;
  }
  std::ostringstream contents;
  contents << file.seekg(0).rdbuf();
  return contents.view().find("MPI_Init") != std::string_view::npos;
}

}  // namespace

// Last, because sanitizer runtimes and profilers that wrap UCP have to come before it.
std::string with_preload(const std::string& libraries) {
  find_library("libucxft.so");
  std::string others;
  for (const std::string& library : split(libraries, ": ")) {
    const std::string name = std::filesystem::path(library).filename();
    if (!name.starts_with("libucxft.so") && name != "libucxft_preload.so") {
      others += library + ":";
    }
  }
  return others + find_library("libucxft_preload.so");
}

// Stock UCP wants a number here, and prints what it got. A rank that ucxft reaches removes both.
void set_tripwire() {
  constexpr const char* kWire = "UCX_KEEPALIVE_NUM_EPS";
  constexpr const char* kMessage =
      "ucxft is NOT loaded in this process: install it at the same path on every host and keep "
      "LD_PRELOAD";
  const bool was_set = variable(kWire) == kMessage;
  set_variable(kWire, kMessage);
  // MPICH's launcher ends the other ranks only after a signal. The user's own value moves to the
  // setting's newer name, which wins. A value beside our message is an outer 'ucxft run's.
  constexpr const char* kDumpCore = "MPIR_PARAM_COREDUMP_ON_ABORT";
  if (!was_set && !variable(kDumpCore).empty()) {
    set_default("MPIR_CVAR_COREDUMP_ON_ABORT", variable(kDumpCore));
  }
  set_variable(kDumpCore, "1");
}

std::optional<std::string> find_static_program(const std::vector<std::string>& command) {
  for (const std::string& word : command) {
    if (const auto program = find_program(word); program && is_static_mpi_program(*program)) {
      return word;
    }
  }
  return std::nullopt;
}

}  // namespace ucxft::cli
