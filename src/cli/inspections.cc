#include "environment.h"
#include "programs.h"
#include "subcommands.h"
#include "ucxft/detail/required_paths.h"

namespace ucxft::cli {
namespace {

// It tries one rail at a time, which is no news and no shortage.
int inspect(const std::vector<std::string>& command) {
  set_variable("UCXFT_QUIET", "2");
  set_variable(kRequiredPathsVariable, "0");
  return become(command);
}

}  // namespace

// They open devices, so they are a program of their own: this one must start without UCX.
void add_inspections(CLI::App& app, Action& action, const std::vector<std::string>& passed_on) {
  const auto add = [&](const std::string& name, const std::string& description) {
    std::vector<std::string> command{own_helper("ucxft-inspect"), name};
    command.insert(command.end(), passed_on.begin(), passed_on.end());
    app.add_subcommand(name, description)->callback([&action, command] {
      action = [command] { return inspect(command); };
    });
  };
  add("info", "List this host's rails, and the failover mode of each");
  add("doctor", "Under a launcher, prove independent paths between the hosts");
}

}  // namespace ucxft::cli
