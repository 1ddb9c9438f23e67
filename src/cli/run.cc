#include "environment.h"
#include "preload.h"
#include "programs.h"
#include "subcommands.h"

namespace ucxft::cli {
namespace {

int run(std::vector<std::string> command) {
  preload(find_library(), command);
  hasten_memory_hooks();
  configure_open_mpi();
  return become(std::move(command));
}

}  // namespace

void add_run(CLI::App& app, Action& action, const std::vector<std::string>& passed_on) {
  CLI::App* command = app.add_subcommand("run", "Run a command with ucxft in every rank");
  command->add_option("COMMAND", "mpirun or any other program, then its arguments");
  command->footer(
      "Preloads libucxft.so, makes Open MPI choose UCX, and sends LD_PRELOAD and UCX_* to every "
      "host. Variables that are already set are kept. The library must be at the same path on "
      "every host.\n\nExample: ucxft run mpirun -n 2 ./app");
  command->callback([&] {
    if (passed_on.empty()) {
      throw CLI::RequiredError("COMMAND");
    }
    action = [&] { return run(passed_on); };
  });
}

}  // namespace ucxft::cli
