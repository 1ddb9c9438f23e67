#include <exception>
#include <iostream>

#include "programs.h"
#include "subcommands.h"

namespace ucxft::cli {
namespace {

// How many of the words are ours to parse. The rest go to another program.
size_t count_own(const std::vector<std::string>& words) {
  const std::string subcommand = words.size() > 1 ? words[1] : "";
  if (subcommand == "info" || subcommand == "doctor") {
    return 2;
  }
  if (subcommand != "run") {
    return words.size();
  }
  size_t own = 2;
  while (own < words.size() && words[own].starts_with('-') && words[own - 1] != "--") {
    own += words[own] == "--require-paths" ? 2 : 1;
  }
  return std::min(own, words.size());
}

int dispatch(int argc, char** argv) {
  const std::vector<std::string> words(argv, argv + argc);
  const size_t own = count_own(words);
  const std::vector<std::string> passed_on(words.begin() + own, words.end());

  CLI::App app("Lets unmodified MPI jobs survive losing network rails.", "ucxft");
  app.set_version_flag("--version", "ucxft " UCXFT_VERSION_TEXT);
  app.require_subcommand(0, 1);
  Action action;
  add_run(app, action, passed_on);
  add_inspections(app, action, passed_on);
  add_status(app, action);
  add_drain(app, action);
  add_selftest(app, action);
  try {
    app.parse(static_cast<int>(own), argv);
    // Only now, so that a mistyped one is named.
    if (!action) {
      throw CLI::RequiredError::Subcommand(1);
    }
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kOwnFailure;
  }
  return action();
}

}  // namespace
}  // namespace ucxft::cli

int main(int argc, char** argv) {
  try {
    return ucxft::cli::dispatch(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "ucxft: " << error.what() << '\n';
    return ucxft::cli::kOwnFailure;
  }
}
