#include "programs.h"
#include "subcommands.h"

namespace ucxft::cli {

// They open devices, so they are a program of their own: this one must start without UCX.
void add_inspections(CLI::App& app, Action& action, const std::vector<std::string>& passed_on) {
  const auto add = [&](const std::string& name, const std::string& description) {
    std::vector<std::string> command{installation() / "libexec/ucxft/ucxft-inspect", name};
    command.insert(command.end(), passed_on.begin(), passed_on.end());
    app.add_subcommand(name, description)->callback([&action, command] {
      action = [command] { return become(command); };
    });
  };
  add("info", "List this host's rails, and the failover mode of each");
  add("doctor", "Under a launcher, prove independent paths between the hosts");
}

}  // namespace ucxft::cli
