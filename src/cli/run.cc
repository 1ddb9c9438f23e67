#include <iostream>
#include <memory>

#include "environment.h"
#include "launcher.h"
#include "preload.h"
#include "programs.h"
#include "subcommands.h"
#include "ucxft/detail/required_paths.h"

namespace ucxft::cli {
namespace {

struct Options {
  std::string required_paths;
  bool quiet = false;
  bool as_rank = false;
};

// The option, or else the variable. CLI11 would pass over a variable that it cannot read.
unsigned settle_required_paths(const std::string& option) {
  const std::string text = option.empty() ? variable(kRequiredPathsVariable) : option;
  const std::optional<unsigned> count = read_required_paths(text);
  if (!count) {
    throw std::runtime_error(
        std::string(option.empty() ? kRequiredPathsVariable : "--require-paths") +
        " takes a number from 0 to " + std::to_string(kMostPaths) + ", not '" + text + "'");
  }
  if (!text.empty()) {
    set_variable(kRequiredPathsVariable, std::to_string(*count));
  }
  return *count;
}

int run(const Options& options, std::vector<std::string> command) {
  if (options.as_rank) {
    receive_as_rank(command);
    return become(std::move(command));
  }
  if (options.quiet) {
    set_variable("UCXFT_QUIET", "1");
  }
  const bool requires_paths = settle_required_paths(options.required_paths) != 0;
  if (requires_paths) {
    set_default("SLURM_KILL_BAD_EXIT", "1");  // or srun lets the other ranks wait for ever
  }
  if (const auto program = find_static_program(command)) {
    const std::string why = *program + " is statically linked, so no library can be preloaded";
    if (requires_paths) {
      throw std::runtime_error("required paths are missing: " + why);
    }
    std::cerr << "ucxft: NOT protected: " << why << '\n';
    return become(std::move(command));
  }
  set_variable("LD_PRELOAD", with_preload(variable("LD_PRELOAD")));
  set_tripwire();
  choose_open_mpi_components();
  forward_to_ranks(command);
  return become(std::move(command));
}

}  // namespace

void add_run(CLI::App& app, Action& action, const std::vector<std::string>& passed_on) {
  const auto options = std::make_shared<Options>();
  CLI::App* command = app.add_subcommand("run", "Run a command with ucxft in every rank");
  command->add_option("COMMAND", "mpirun, oshrun, mpiexec, srun or any program, and its arguments");
  command
      ->add_option("--require-paths", options->required_paths,
                   "Fail at the start if two hosts have fewer independent paths, or if the job "
                   "does not use ucxft")
      ->type_name("N");
  command->add_flag("-q,--quiet", options->quiet, "Say nothing if the job is protected");
  command->add_flag(kAsRankOption, options->as_rank)->group("");
  command->footer(
      "Preloads ucxft, makes Open MPI choose UCX, and sends LD_PRELOAD and UCX_* to every host. "
      "One line on stderr then says how the job is protected, or why it is not. ucxft must be at "
      "the same path on every host.\n\nExample: ucxft run --require-paths 2 mpirun -n 2 ./app");
  command->callback([&action, &passed_on, options] {
    if (passed_on.empty()) {
      throw CLI::RequiredError("COMMAND");
    }
    action = [&passed_on, options] { return run(*options, passed_on); };
  });
}

}  // namespace ucxft::cli
