#include "environment.h"
#include "programs.h"
#include "subcommands.h"

namespace ucxft::cli {
namespace {

// It tries one rail at a time, which is no news.
int inspect(const std::vector<std::string>& command) {
  set_variable("UCXFT_QUIET", "2");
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
